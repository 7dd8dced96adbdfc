"""Holter, Prometheus, Alertmanager and the Compose stack's pager as real processes, with the shipped settings."""

import shutil
import sys
import time
from contextlib import ExitStack

import orjson

from tests.deploy.shipped import DEPLOY, read
from tests.support import HOLTER, Process, Prometheus, free_port, get, need, wait_until


class Stack(ExitStack):
    def __init__(self, folder, brokers):
        super().__init__()
        self.folder = folder
        self._kafka = ["--brokers", brokers, "--topic-prefix", f"deploy-{time.time_ns()}", "--partitions", "2"]
        self._targets = []

    def run(self, cluster, replay):
        return self._serve(cluster, "run", *self._reading(cluster, replay))

    def ship(self, cluster, replay):
        return self._start(cluster, *HOLTER, "ship", *self._reading(cluster, replay), *self._kafka)

    def pipeline(self):
        self._start("process", *HOLTER, "process", *self._kafka)
        for replica in ("export-a", "export-b"):
            self._serve(replica, "export", *self._kafka)

    def demo(self):
        """The Compose stack's demo and shippers, by their own command lines. Its containers are on UTC."""
        for name, service in read("compose.yaml")["services"].items():
            if name == "demo" or name.startswith("ship-"):
                words = service["command"].replace("/var/log", str(self.folder)).split()
                (home := self.folder / name).mkdir()
                self._start(
                    name, *HOLTER, *words, *(self._kafka if name != "demo" else ()), cwd=home, env={"TZ": "UTC"}
                )

    def alerting(self):
        """Only addresses differ from the files in deploy/prometheus."""
        for target in self._targets:
            wait_until(lambda target=target: get(f"http://{target}/readyz") is not None, f"Holter at {target}")
        port, address = free_port(), f"127.0.0.1:{free_port()}"
        self._pager = self._start("pager", sys.executable, DEPLOY / "compose/pager.py", "127.0.0.1", port)
        routing = read("prometheus/alertmanager.yml")
        routing["receivers"][0]["webhook_configs"][0]["url"] = f"http://127.0.0.1:{port}/"
        (self.folder / "alertmanager.yml").write_bytes(orjson.dumps(routing))
        self._start(
            "alertmanager",
            shutil.which("alertmanager") or need("prometheus-alertmanager"),
            f"--config.file={self.folder / 'alertmanager.yml'}",
            f"--storage.path={self.folder / 'alertmanager'}",
            f"--web.listen-address={address}",
            "--cluster.listen-address=",
        )
        config = read("prometheus/prometheus.yml")
        config["scrape_configs"][0]["static_configs"] = [{"targets": self._targets}]
        config["alerting"]["alertmanagers"][0]["static_configs"] = [{"targets": [address]}]
        (self.folder / "prometheus/rules").mkdir(parents=True)
        shutil.copy(DEPLOY / "prometheus/rules.yml", self.folder / "prometheus/rules")
        self.prometheus = self.enter_context(Prometheus(self.folder / "prometheus", config=config))

    def pages(self):
        lines = self._pager.output.splitlines()
        return {line.removeprefix("firing ") for line in lines if line.startswith("firing ")}

    def _reading(self, cluster, replay):
        state = self.folder / f"{cluster}.state"
        return [replay.folder, "--wait", "--cluster", cluster, "--timezone", replay.zone, "--state-dir", state]

    def _serve(self, name, *arguments):
        self._targets.append(f"127.0.0.1:{free_port()}")
        return self._start(name, *HOLTER, *arguments, "--listen", self._targets[-1])

    def _start(self, name, *command, **traits):
        return self.enter_context(Process(*command, log=self.folder / f"{name}.log", **traits))
