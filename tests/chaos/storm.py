"""Real processes on real Kafka, the faults to throw at them, and the supervisor that starts them again."""

import random
import shutil
import signal
import time
from collections import Counter
from contextlib import ExitStack

import pytest

from holter_core import updates
from tests.chaos.witness import Witness
from tests.chaos.world import INTERVAL, FastChatSite, RaySite
from tests.support import HOLTER, free_port, scrape, wait_until
from tests.support.logs import Playing

FAULTS = {
    "kill_shipper": 4,
    "kill_shipper_and_its_state": 1,
    "kill_worker": 2,
    "freeze_worker": 1,
    "add_worker": 1,
    "remove_worker": 1,
    "kill_exporter": 2,
    "kill_run": 2,
    "kill_broker": 1,
}
"""One round. Each round is shuffled, and the pipeline must then recover unaided before the next."""

_FROZEN_SECONDS = 14  # Beyond the session timeout, so it wakes after a rebalance.


class Storm(ExitStack):
    def __init__(self, pipeline, spawn, folder, seed, broker=None, patches=()):
        super().__init__()
        self.thrown = Counter()
        self.recoveries = []
        self._pipeline = pipeline
        self._spawn = spawn
        self._folder = folder
        self._broker = broker
        self._patches = patches
        self._random = random.Random(seed)
        self._due = []
        self._resting = set()
        kinds = (FastChatSite, RaySite, FastChatSite)
        names = [pipeline.name_in(number % pipeline.kafka.partitions, f"site{number}") for number in range(len(kinds))]
        self.sites = [kind(name, folder / name, f"{seed}-{name}") for kind, name in zip(kinds, names, strict=True)]

    def __enter__(self):
        self._playing = self.enter_context(Playing({site.folder: site.simulation for site in self.sites}))
        self._shippers = [self._ship(site) for site in self.sites]
        self._workers = [self._pipeline.process(patches=self._patches) for _ in range(2)]
        self._exporter = self._pipeline.export()
        address, site = f"127.0.0.1:{free_port()}", self.sites[0]
        self._run = self._spawn(
            *(*HOLTER, "run", site.logs, "--cluster", site.name, "--listen", address, "--timezone", "UTC"),
            *("--heartbeat-interval", INTERVAL, "--state-dir", self._folder / "run"),
        )
        self.witnesses = [
            self.enter_context(Witness(self._pipeline.url, self.sites, self._playing.lock)),
            self.enter_context(Witness(f"http://{address}", [site], self._playing.lock)),
        ]
        return self

    def round(self):
        faults = list(Counter(FAULTS).elements())
        self._random.shuffle(faults)
        return faults

    def throw(self, fault):
        while not getattr(self, f"_{fault}")():
            self._pass(0.2)  # Every possible victim is down already.
        self.thrown[fault] += 1
        self._pass(self._random.uniform(0.3, 3))

    def recover(self):
        """Wait until every server shows every cluster as of now."""
        while self._due:
            self._pass(0.2)
        began = time.time()

        def current():
            self._pass(0)
            observed = "holter_cluster_observed_timestamp_seconds"
            pages = [(scrape(witness.url), witness.sites) for witness in self.witnesses]
            return all((page.value(observed, holter_cluster=s.name) or 0) > began for page, own in pages for s in own)

        wait_until(current, "current figures", timeout=120, every=0.3)
        self.recoveries.append(time.time() - began)

    def finish(self):
        """Let the clusters' own trouble end, stop their logs, and wait until the counts equal the truth."""
        for site in self.sites:
            site.calm = True
        self.recover()
        wait_until(self._stop_if_settled, "the clusters to settle", timeout=180)
        for witness in self.witnesses:
            witness.stop()  # From here on the observers really are silent, and may rightly be shown late.
        self._playing.stop()
        self._check()

        def exact():
            differences = [difference for witness in self.witnesses for difference in witness.differences()]
            assert not differences, f"counts differ from the truth (what, shown, true): {differences}"
            return True

        wait_until(exact, "exact counts", every=0.5)

    def stale_updates(self):
        """How many of the updates still in the topic came after one of a higher version."""
        stale = 0
        for partition in range(self._pipeline.kafka.partitions):
            highest = updates.Version(0, 0)
            for message in self._pipeline.read(self._pipeline.kafka.snapshots, partition):
                if message.value is not None:
                    version = updates.decode(message.value)[0].version
                    stale += version < highest
                    highest = max(highest, version)
        return stale

    def _stop_if_settled(self):
        with self._playing.lock:
            if settled := all(site.settled() for site in self.sites):
                self._playing.simulations.clear()
            return settled

    def _ship(self, site):
        return self._pipeline.ship(site.logs, site.name, "--heartbeat-interval", INTERVAL)

    def _pass(self, seconds):
        until = time.monotonic() + seconds
        while True:
            for entry in [entry for entry in self._due if entry[0] <= time.monotonic()]:
                self._due.remove(entry)
                _, process, act = entry
                self._resting.discard(process)
                act()
            self._check()
            if time.monotonic() >= until:
                return
            time.sleep(0.05)

    def _check(self):
        """Not with assertions, which `wait_until` would take for "not yet"."""
        if wrongs := [f"{witness.url}: {wrong}" for witness in self.witnesses for wrong in witness.wrongs]:
            pytest.fail("\n".join(wrongs[:10]))
        for process in [*self._shippers, *self._workers, self._exporter, self._run]:
            if process not in self._resting and not process.running:
                pytest.fail(f"exited by itself: {process.command}\n{process.output[-2000:]}")

    def _later(self, seconds, process, act):
        self._resting.add(process)
        self._due.append((time.monotonic() + seconds, process, act))

    def _victim(self, processes):
        able = [process for process in processes if process not in self._resting]
        return self._random.choice(able) if able else None

    def _kill(self, processes):
        if victim := self._victim(processes):
            victim.kill()
            self._later(self._random.uniform(0, 3), victim, victim.start)
        return victim

    def _kill_shipper(self):
        return self._kill(self._shippers)

    def _kill_shipper_and_its_state(self):
        if victim := self._kill(self._shippers):
            site = self.sites[self._shippers.index(victim)]
            shutil.rmtree(self._pipeline.state_folder(site.name, "host"), ignore_errors=True)
        return victim

    def _kill_worker(self):
        return self._kill(self._workers)

    def _kill_every_worker(self):
        return [self._kill([worker]) for worker in self._workers]

    def _kill_exporter(self):
        return self._kill([self._exporter])

    def _kill_run(self):
        return self._kill([self._run])

    def _freeze_worker(self):
        if victim := self._victim(self._workers):
            victim.signal(signal.SIGSTOP)
            self._later(_FROZEN_SECONDS, victim, lambda: victim.signal(signal.SIGCONT))
        return victim

    def _add_worker(self):
        self._workers.append(self._pipeline.process(patches=self._patches))
        return True

    def _remove_worker(self):
        if victim := self._victim(self._workers):
            self._workers.remove(victim)
            # One that has only just started has no handler yet.
            assert victim.stop() in (0, -signal.SIGTERM), victim.output
            assert "Traceback" not in victim.output, victim.output
        return victim

    def _kill_broker(self):
        self._broker.kill()
        self._pass(self._random.uniform(0, 8))
        self._broker.start()
        return True
