"""`make pipeline`: a throwaway Kafka, shippers, a Faust worker and an exporter, each a process of its own."""

import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import click

from tools.broker import VERSION, Broker, BrokerError

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class _Stages:
    """Holter's processes. They are stopped in the reverse of the order they were started in."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._children: list[tuple[object, subprocess.Popen[bytes]]] = []

    def start(self, *arguments: object, quiet: bool = False) -> None:
        child = subprocess.Popen(
            [sys.executable, "-m", "holter", *map(str, arguments)],
            stdout=subprocess.DEVNULL if quiet else None,
            start_new_session=True,  # Ctrl-C must not reach them all at once.
        )
        self._stack.callback(self._stop, child)
        self._children.append((arguments[0], child))

    def wait_for(self, condition: Callable[[], bool], meanwhile: Callable[[], None]) -> None:
        while not condition():
            meanwhile()
            for name, child in self._children:
                if child.poll():
                    raise click.ClickException(f"`holter {name}` exited with status {child.returncode}")
            time.sleep(0.2)

    @staticmethod
    def _stop(child: subprocess.Popen[bytes]) -> None:
        child.terminate()
        try:
            child.wait(20)
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()


def _metrics(url: str) -> bytes:
    with suppress(OSError), _DIRECT.open(f"{url}/metrics", timeout=5) as response:
        return bytes(response.read())
    return b""


def _leave(*_: object) -> None:
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.SIG_IGN)  # make passes a signal on, so it may come twice.
    sys.exit()


def _ship_the_demo(stages: _Stages, folder: Path, kafka: list[str]) -> Callable[[], None]:
    logs = folder / "logs"
    stages.start("demo", "--write-to", logs)
    shipped: set[Path] = set()

    def ship_new_clusters() -> None:
        for cluster in sorted(set(logs.glob("*/")) - shipped):
            shipped.add(cluster)
            state = folder / f"state-{cluster.name}"
            stages.start("ship", cluster, *kafka, "--cluster", cluster.name, "--state-dir", state, "--timezone", "UTC")

    return ship_new_clusters


@click.command()
@click.argument("logs", nargs=-1)
@click.option("--listen", envvar="HOLTER_LISTEN", default="127.0.0.1:24750")
@click.option("--cluster", envvar="HOLTER_CLUSTER", default="default")
def main(logs: tuple[str, ...], listen: str, cluster: str) -> None:
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, _leave)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="holter-pipeline-")))
        click.echo(f"Starting Kafka {VERSION}...")
        try:
            broker = stack.enter_context(Broker(folder / "broker"))
        except BrokerError as error:
            raise click.ClickException(str(error)) from error
        kafka = ["--brokers", broker.address, "--partitions", "2"]
        stages = _Stages(stack)
        stages.start("export", *kafka, "--listen", listen, quiet=True)
        stages.start("process", *kafka)
        if logs:
            stages.start("ship", *logs, *kafka, "--cluster", cluster, "--state-dir", folder / "state")
        ship_more = (lambda: None) if logs else _ship_the_demo(stages, folder, kafka)
        url = f"http://{listen}"
        stages.wait_for(lambda: b'holter_cluster="' in _metrics(url), ship_more)
        click.echo(
            f"\nLogs -> Kafka ({broker.address}) -> Faust -> exporter is running. Ctrl-C stops it all.\n"
            f"  Status page: {url}/\n  Metrics:     {url}/metrics\n  Report:      {url}/api/v1/report\n"
        )
        stages.wait_for(lambda: not broker.running(), ship_more)
        raise click.ClickException("Kafka stopped")


if __name__ == "__main__":
    main()
