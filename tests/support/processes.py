import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

import pytest

HOLTER = (sys.executable, "-m", "holter")

_given_ports = set()


def missing(what):
    """A missing tool fails in CI, and skips elsewhere."""
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(what, pytrace=False)
    pytest.skip(what)


def need(tool, package=None):
    """The path of a program on PATH."""
    return shutil.which(tool) or missing(f"{tool} is not on PATH: install {package or tool}")


def free_port():
    """Below the ephemeral range, so that no outgoing connection takes it while its server is down."""
    while True:
        port = random.SystemRandom().randrange(25000, 30000)
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            if port not in _given_ports:
                _given_ports.add(port)
                return port


def wait_until(condition, what="the condition", timeout=90, every=0.1):
    """Return the first true result of `condition`. An OSError or a failed assertion in it counts as not yet."""
    deadline = time.monotonic() + timeout
    while True:
        failure = None
        try:
            if result := condition():
                return result
        except (OSError, AssertionError) as error:
            failure = error
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what}" + (f": {failure}" if failure else "")) from failure
        time.sleep(every)


class Process:
    """A child in a session of its own, with stdout and stderr appended to `log`. It can be started again."""

    def __init__(self, *command, log, env=None, cwd=None):
        self.command = [str(word) for word in command]
        self.log = log
        self._cwd = cwd
        self._env = {name: value for name, value in os.environ.items() if not name.startswith("HOLTER_")} | (env or {})
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        with self.log.open("ab") as output:
            self._child = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=self._env,
                cwd=self._cwd,
                start_new_session=True,
            )

    @property
    def pid(self):
        return self._child.pid

    @property
    def running(self):
        return self._child.poll() is None

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    def signal(self, number):
        self._child.send_signal(number)

    def wait(self, timeout=90):
        """Its exit status."""
        try:
            return self._child.wait(timeout)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"still running after {timeout} s: {self.command}\n{self.output[-3000:]}") from None

    def stop(self, timeout=60):
        """SIGTERM, then its exit status."""
        self.signal(signal.SIGTERM)
        return self.wait(timeout)

    def kill(self):
        if self.running:
            os.killpg(self.pid, signal.SIGKILL)
        self._child.wait()
