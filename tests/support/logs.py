import threading
import time
from pathlib import Path

from holter.simulator import player
from holter_core.records import Chunk, Mark

RECORDED = Path(__file__).parents[1] / "data" / "recorded"


def beats(cluster, first, count, at=None):
    """Input that is easy to count: a chunk of one worker's heartbeats, from the `first` on, and its mark."""
    lines = [
        f"{time.strftime('%Y-%m-%d %H:%M:%S', time.gmtime(1_700_000_000 + 45 * number))} | INFO | controller | "
        "Receive heart beat. http://10.0.0.2:21002\n"
        for number in range(first, first + count)
    ]
    sender = {"cluster": cluster, "origin": "host", "shipper": "shipper", "at": time.time() if at is None else at}
    data = "".join(lines).encode()
    chunk = Chunk(**sender, path="/logs/controller.log", generation="1", offset=first * len(lines[0]), data=data)
    return chunk, Mark(**sender)


class Playing:
    """Writes simulations to their folders in real time. Hold `lock` to look at them or to act on them."""

    def __init__(self, simulations):
        self.simulations = dict(simulations)
        self.lock = threading.Lock()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._play, daemon=True)

    def __enter__(self):
        self._write()
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self._stop.set()
        self._thread.join()

    def _play(self):
        while not self._stop.wait(0.05):
            self._write()

    def _write(self):
        with self.lock:
            for folder, simulation in self.simulations.items():
                player.write(simulation, folder, time.time())
