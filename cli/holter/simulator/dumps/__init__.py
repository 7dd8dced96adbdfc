"""Ray's periodic state dumps, which are most of its log bytes. The text is from a recorded run of Ray 2.61."""

import re
from importlib.resources import files
from random import Random

# Timings, but not the sentinels for "unset", which are negative or have 13 digits.
_TIMING = re.compile(r"(?<== )(\d{1,8}\.\d\d)(?=ms)")


class Dump:
    """One recorded dump. Its timings are scaled afresh each time, or it would compress far better than real ones."""

    def __init__(self, text: str) -> None:
        parts = _TIMING.split(text.replace("%", "%%"))
        self._format = "%.2f".join(parts[::2])
        self._timings = [float(timing) for timing in parts[1::2]]

    def render(self, random: Random, stamp: str, node: str = "", address: str = "") -> str:
        scale = random.uniform(0.5, 2)
        text = self._format % tuple([timing * scale for timing in self._timings])
        return text.replace("<stamp>", stamp).replace("<node>", node).replace("<address>", address)


def _text(name: str) -> str:
    return (files(__name__) / name).read_text(encoding="utf-8")


GCS = Dump(_text("gcs.txt"))
RAYLET = Dump(_text("raylet.txt"))
CORE_WORKER = Dump(_text("core_worker.txt"))
DEBUG_STATE = Dump(_text("raylet.txt").split("[state-dump] ", 1)[1].replace("[state-dump] ", ""))
