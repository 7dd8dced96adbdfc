"""Demands, launches and scale-downs, and the lag that they come to."""

from dataclasses import dataclass, field
from typing import TypeVar

from msgspec import structs

from holter_core import measures
from holter_core.snapshot import Demand, Incident, Launch, Sample, ScaleDown
from holter_core.vocabulary import Kind, Role
from holter_streams import limits
from holter_streams.cluster import Tracked
from holter_streams.merge.head import autoscaler_ending
from holter_streams.merge.rows import Rows
from holter_streams.merge.senders import replaced_at
from holter_streams.merge.sessions import Sessions, first_of
from holter_streams.trackers.episodes import Episode, joined
from holter_streams.trackers.pulse import NAMES
from holter_streams.trackers.scaling import Scaling

Row = TypeVar("Row", Demand, Launch, ScaleDown)

_SAME_FAILURE_SECONDS = 300.0


@dataclass
class Capacity:
    rows: Rows
    sessions: Sessions
    demands: list[Demand] = field(default_factory=list)
    launches: list[Launch] = field(default_factory=list)
    scale_downs: list[ScaleDown] = field(default_factory=list)
    open_lag: float = 0
    window_lag: float = 0

    def add(self, tracked: list[Tracked], now: float) -> None:
        scalers = [(one, one.stream.scaling) for one in tracked if one.stream.scaling]
        authorities = [entry for entry in scalers if entry[1].authority]
        for log, scaling in authorities or scalers[:1]:
            ended = self._ended(log)
            self._add_demands(scaling.demands.rows(log.clock, ended), log, ended, now)
            self._add_launches(scaling, log, ended, now)
            self.scale_downs = _union(self.scale_downs, scaling.downs.rows(log.clock, ended))
        lists_demand = any(scaling.lists_demand for _, scaling in scalers)
        for log, scaling in scalers[0 if authorities else 1 :]:
            if not (scaling.authority or lists_demand):
                # Under v2, only the event file says that nothing fits.
                told = scaling.demands.rows(log.clock, ended := self._ended(log))
                self._add_demands(
                    [one for one in told if not any(_same(one, other) for other in self.demands)], log, ended, now
                )
        v2 = any(one.stream.autoscaler_v2 for one in tracked) or any(scaling.names_launches for _, scaling in scalers)
        for log in tracked:
            for waits in (log.stream.waits, log.stream.work if v2 and not lists_demand else None):
                if waits:
                    ended = self._ended(log, tracked)
                    self._add_demands(waits.rows(log.clock, ended), log, ended, now)
        self._add_failures(scalers, bool(authorities))
        self.demands.sort(key=lambda one: (one.start, one.shape))
        self.launches.sort(
            key=lambda one: (one.requested, one.requested + one.lag, one.node_type or "", one.address or "")
        )
        self.scale_downs.sort(key=lambda one: (one.start, one.reason))
        self.rows.samples.append(Sample(measures.SCALING_LAG, (), self.open_lag))
        self.rows.samples.append(Sample(measures.WINDOW_LAG, (), self.window_lag))

    def _ended(self, log: Tracked, tracked: list[Tracked] | None = None) -> float | None:
        """When this log's open waits ceased to mean anything: its writer stopped, died or was replaced."""
        stream, shipper = log.stream, self.rows.cluster.shippers.get(log.source.shipper)
        closed = log.clock if (shipper and shipper.status == "closed") or log.source.gone_at is not None else None
        if beats := stream.beats:
            others = [(one, one.stream.beats) for one in tracked or () if one.stream.beats]
            stopped = beats.observer.since if beats.observer.stopped else None
            return first_of(closed, stopped, replaced_at(log, beats, others))
        if stream.waits:
            return closed
        if pulse := stream.autoscaler:
            ending, died = autoscaler_ending(self.sessions, pulse), pulse.gap.lost_at if pulse.gap else None
        else:
            ending, died = (
                self.sessions.ending(stream.gcs.life.start if stream.gcs else stream.first, stream.last),
                None,
            )
        run = self.sessions.run_at(stream.last)
        return first_of(closed, died, ending.time if ending else None, run.lost_at if run else None)

    def _add_demands(self, demands: list[Demand], log: Tracked, ended: float | None, now: float) -> None:
        self.demands = _union(self.demands, demands)
        for demand in demands:
            if demand.outcome != "infeasible":
                self._note(demand.lag, demand.end, log.clock if ended is None else now)

    def _add_launches(self, scaling: Scaling, log: Tracked, ended: float | None, now: float) -> None:
        launches = scaling.launches.rows(log.clock, ended)
        if scaling.names_launches:
            # Version 2 knows a node by its id. Only the GCS tells its address.
            nodes = self.rows.cluster.books.nodes.nodes
            addresses = (node.address if (node := nodes.get(one.address or "")) else None for one in launches)
            launches = [structs.replace(one, address=address) for one, address in zip(launches, addresses, strict=True)]
        self.launches = _union(self.launches, launches)
        for launch in launches:
            end = None if launch.outcome == "pending" else launch.requested + launch.lag
            self._note(launch.lag, end, log.clock if ended is None else now)

    def _note(self, lag: float, end: float | None, clock: float) -> None:
        if end is None:
            self.open_lag = max(self.open_lag, lag)
        if end is None or end > clock - self.rows.window:
            self.window_lag = max(self.window_lag, lag)

    def _add_failures(self, scalers: list[tuple[Tracked, Scaling]], has_authority: bool) -> None:
        by_type: dict[str, list[Episode]] = {}
        for _, scaling in scalers:
            for node_type, episodes in scaling.launches.failures.items():
                if scaling.authority or not (has_authority and node_type):
                    by_type.setdefault(node_type, []).extend(episodes)
        typed = [one for node_type, episodes in by_type.items() if node_type for one in episodes]
        for node_type, episodes in by_type.items():
            for episode in joined(episodes, _SAME_FAILURE_SECONDS):
                if node_type or not any(_near(episode, other) for other in typed):
                    incident = Incident(
                        Kind.LAUNCH_FAILED,
                        NAMES[Role.RAY_AUTOSCALER],
                        Role.RAY_AUTOSCALER,
                        episode.start,
                        episode.last,
                        episode.reason,
                        node_type or self._type_launched_at(episode),
                        episode.evidence,
                    )
                    latest = max((log for log, _ in scalers), key=lambda log: log.stream.last)
                    self.rows.add_incidents([incident], latest)

    def _type_launched_at(self, episode: Episode) -> str | None:
        types = {
            one.node_type
            for one in self.launches
            if one.requested <= episode.last and one.requested + one.lag >= episode.start
        }
        return types.pop() if len(types) == 1 else None


def _union(known: list[Row], more: list[Row]) -> list[Row]:
    """Two logs of one autoscaler, each a part of the other, tell of the same waits. The first telling stands."""
    if not known:
        return list(more)
    told = set(map(_identity, known))
    return (known + [row for row in more if _identity(row) not in told])[-2 * limits.OPEN_WAITS :]


def _identity(row: Demand | Launch | ScaleDown) -> tuple[float, str | None]:
    if isinstance(row, Launch):
        return row.requested, row.node_type
    return row.start, row.shape if isinstance(row, Demand) else row.reason


def _same(one: Demand, other: Demand) -> bool:
    overlap = one.start <= other.start + other.lag + 1 and other.start <= one.start + one.lag + 1
    return overlap and one.shape == other.shape


def _near(one: Episode, other: Episode) -> bool:
    return one.start <= other.last + _SAME_FAILURE_SECONDS and other.start <= one.last + _SAME_FAILURE_SECONDS
