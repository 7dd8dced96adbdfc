"""Puts a simulation's lines in files: all at once, or each as its time comes."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Mapping
from itertools import islice
from pathlib import Path

from holter.simulator.simulation import Simulation

_STEP = 0.05
_BATCH = 2000


def write(simulation: Simulation, folder: Path, until: float, *, rotate_at: float = math.inf) -> int:
    """Append all that happens up to the time `until` to the files under `folder`. Return the bytes written.

    A file that has reached `rotate_at` bytes is first renamed, over its previous rotation.
    """
    lines, size = simulation.lines(until), 0
    while batch := list(islice(lines, _BATCH)):
        texts: dict[tuple[str, bool], list[str]] = defaultdict(list)
        for line in batch:
            texts[line.path, line.whole].append(line.text)
        for (name, whole), parts in texts.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.exists() and path.stat().st_size >= rotate_at:
                path.replace(f"{path}.1")
            with path.open("wb" if whole else "ab") as file:
                size += file.write((parts[-1] if whole else "".join(parts)).encode())
    return size


def play(simulations: Mapping[Path, Simulation], stop: threading.Event) -> None:
    """Write each simulation to its folder by the wall clock, until `stop` is set."""
    while True:
        now = time.time()
        for folder, simulation in simulations.items():
            write(simulation, folder, now)
        if stop.wait(_STEP):
            return
