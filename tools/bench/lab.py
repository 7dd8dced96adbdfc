"""What the measurements share, each part made when it is first needed."""

import shutil
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from tools.bench import workloads
from tools.bench.peer import Peer, run_mtail
from tools.bench.sizing import Costs
from tools.bench.stack import Stack
from tools.bench.workloads import Workload
from tools.broker import Broker


@dataclass
class Lab:
    work: Path
    exits: ExitStack
    size: int
    """Bytes in each workload."""
    costs: Costs | None = None
    """Of the large cluster, once it has been measured."""
    _peers: dict[Workload, Peer] = field(default_factory=dict)

    @cached_property
    def workloads(self) -> list[Workload]:
        simulated = [workloads.simulated(self.work, kind, self.size) for kind in workloads.KINDS]
        return workloads.from_the_field(self.work, self.size) + simulated

    @cached_property
    def broker(self) -> Broker:
        # With no compaction, the growth of a topic's files is the traffic into it.
        broker = Broker(self.scratch("broker"), properties={"log.cleaner.backoff.ms": 86_400_000})
        self.exits.enter_context(broker)
        return broker

    def peer(self, workload: Workload) -> Peer:
        return self._peers.get(workload) or self.run_peer(workload)

    def run_peer(self, workload: Workload) -> Peer:
        """Run mtail, and return its cheapest run so far: other work on a machine only ever adds to CPU time."""
        run = run_mtail(workload)
        self._peers[workload] = min(run, self._peers.get(workload, run), key=lambda run: run.cpu)
        return self._peers[workload]

    def stack(self) -> Stack:
        return Stack(self.broker, self.scratch("state"))

    def scratch(self, name: str) -> Path:
        """An empty folder, which goes when the benchmark ends."""
        folder = self.work / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        self.exits.callback(shutil.rmtree, folder, ignore_errors=True)
        return folder
