"""Bytes per CPU-second, against mtail."""

from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from tools.bench.children import HOLTER, Child, wait_for
from tools.bench.lab import Lab
from tools.bench.peer import Counts, holter_counts, run_mtail
from tools.bench.results import MB, Result, require_equal
from tools.bench.stack import values
from tools.bench.workloads import Workload

_REPORT_TARGETS = {"fastchat": 4, "ray": 6}
_PIPELINE_TARGET = 2
_REPORT_RUNS = 5
_PIPELINE_RUNS = 3
_CPU = attrgetter("cpu")
"""The cheapest run counts: other work on a machine only ever adds to CPU time."""


class Run(NamedTuple):
    cpu: float
    memory: int
    report: Any


def run_report(folder: Path) -> Run:
    with Child(*HOLTER, "report", folder, "--format", "json", "--timezone", "UTC") as child:
        return Run(child.finish(), child.peak_memory, orjson.loads(child.output))


def report(lab: Lab) -> Iterator[Result]:
    for workload in lab.workloads:
        # By turns, so that a slow spell of the machine falls on both.
        rounds = [(run_mtail(workload), run_report(workload.folder)) for _ in range(_REPORT_RUNS)]
        peer, run = min((peer for peer, _ in rounds), key=_CPU), min((run for _, run in rounds), key=_CPU)
        require_equal(f"counts of {workload.title}", holter_counts(workload.kind, run.report), peer.counts)
        ratio, target = peer.cpu / run.cpu, _REPORT_TARGETS[workload.kind]
        yield Result(
            f"`holter report`: {workload.title}",
            f"{ratio:.1f}x mtail: {workload.size / MB / run.cpu:.0f} MB a CPU-second, "
            f"against {workload.size / MB / peer.cpu:.0f}",
            f"at least {target}x",
            ratio >= target,
        )


def pipeline(lab: Lab) -> Iterator[Result]:
    for workload in lab.workloads:
        rounds = [
            (peer := run_mtail(workload), _through_kafka(lab, workload, peer.counts)) for _ in range(_PIPELINE_RUNS)
        ]
        shipper, processor, broker = min((run for _, run in rounds), key=lambda run: run[0] + run[1])
        ratio = min(peer.cpu for peer, _ in rounds) / (shipper + processor)
        yield Result(
            f"Shipper plus processor: {workload.title}",
            f"{ratio:.1f}x mtail: {shipper:.1f} + {processor:.1f} CPU-seconds; the broker {broker:.1f} more",
            f"at least {_PIPELINE_TARGET}x",
            ratio >= _PIPELINE_TARGET,
        )


def _through_kafka(lab: Lab, workload: Workload, counts: Counts) -> tuple[float, float, float]:
    """CPU seconds of the shipper, the processor and the broker."""
    with lab.stack() as stack:
        broker = stack.broker_cpu
        shipper = stack.ship(workload.folder, "bench", "--once").finish()
        wait_for("the last byte", lambda: any(values(stack.scrape(), "holter_cluster_state", state="finished")))
        processor, broker = stack.processor.cpu, stack.broker_cpu - broker
        require_equal(f"counts of {workload.title}", holter_counts(workload.kind, stack.report()), counts)
    return shipper, processor, broker
