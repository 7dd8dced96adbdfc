"""`make broker`: a throwaway Kafka in the foreground."""

import signal
import sys
import tempfile
import time

import click

from tools.broker import VERSION, Broker, BrokerError


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), default=9092)
def main(port: int) -> None:
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda *_: sys.exit())
    try:
        with tempfile.TemporaryDirectory(prefix="holter-broker-") as folder, Broker(folder, port) as broker:
            print(f"Kafka {VERSION} is ready at {broker.address}. Ctrl-C stops it and deletes its data.", flush=True)
            while broker.running():
                time.sleep(0.5)
            raise BrokerError(f"Kafka stopped:\n{(broker.folder / 'broker.log').read_text()[-3000:]}")
    except BrokerError as error:
        raise click.ClickException(str(error)) from error


main()
