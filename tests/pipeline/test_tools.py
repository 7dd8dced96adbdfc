"""`make pipeline` and `make broker`."""

import re
import signal
import socket
import sys

import pytest

from tests.support import free_port, scrape, wait_until
from tests.support.broker import new_broker
from tests.support.logs import RECORDED
from tests.support.pipeline import ROOT

pytestmark = pytest.mark.integration


@pytest.fixture(autouse=True)
def kafka_can_run(tmp_path):
    new_broker(tmp_path)


def refuses(address):
    host, port = address.split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) != 0


def test_the_pipeline_says_where_to_look_and_leaves_nothing_behind(spawn, tmp_path):
    address, logs = f"127.0.0.1:{free_port()}", RECORDED / "fastchat-kill-one" / "logs"
    env = {"HOLTER_LISTEN": address, "TMPDIR": str(tmp_path)}
    tool = spawn(sys.executable, "-m", "tools.pipeline", logs, env=env, cwd=ROOT)
    try:
        wait_until(lambda: f"http://{address}/metrics" in tool.output or not tool.running, timeout=180)
        wait_until(lambda: scrape(f"http://{address}").value("holter_heartbeats_total") == 22)
    finally:
        tool.signal(signal.SIGINT)
        status = tool.wait()
    assert status == 0
    assert refuses(address)
    assert refuses(re.search(r"Kafka \((.+?)\)", tool.output)[1])
    assert not list(tmp_path.glob("holter-*"))


def test_the_broker_names_a_busy_port(spawn):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        tool = spawn(sys.executable, "-m", "tools.broker", "--port", port, cwd=ROOT)
        assert tool.wait() == 1
    assert f"127.0.0.1:{port} is in use" in tool.output
