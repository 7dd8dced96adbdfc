"""What a shipper costs its host while nothing is logged."""

import time
from collections.abc import Iterator

from holter.simulator import player
from holter.simulator.autoscaler import Autoscaler
from holter.simulator.ray import HEAD, Cluster
from tools.bench.children import wait_for
from tools.bench.lab import Lab
from tools.bench.results import MB, Result
from tools.bench.stack import values

_FILES = 1000
_SETTLE_SECONDS = 3
_SECONDS = 60
"""The shipper's slowest beat, the full listing of its folders, comes once in this time."""


def idle(lab: Lab) -> Iterator[Result]:
    """On a head, which is the dearer case: it polls its authorities closely and sends marks all the time."""
    folder = lab.scratch("idle")
    # The others are gcs_server.out, monitor.log, raylet.out and debug_state.txt.
    cluster = Cluster(1, time.time() - 60, core_workers=_FILES - 4)
    Autoscaler(cluster)
    player.write(cluster, folder, time.time())
    with lab.stack() as stack:
        shipper = stack.ship(folder / HEAD, "idle")
        wait_for("every file", lambda: sum(values(stack.scrape(), "holter_sources")) == _FILES and stack.is_current())
        time.sleep(_SETTLE_SECONDS)
        before = shipper.cpu
        time.sleep(_SECONDS)
        share, memory = (shipper.cpu - before) / _SECONDS, shipper.peak_memory / MB
        wait_for("a sign that the shipper still works", stack.is_current, timeout=10)
    yield Result(
        f"An idle shipper on a head with {_FILES:,} files",
        f"{share:.2%} of a core, {memory:.0f} MB",
        "at most 1%, 50 MB",
        share <= 0.01 and memory <= 50,
    )
