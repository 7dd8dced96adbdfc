"""Records in, snapshots out. The engine is pure: no I/O, no clock, and bad input is counted, never raised."""

from msgspec import Struct

from holter_core.records import Chunk, Mark, Record, Tick
from holter_core.settings import DEFAULT_WINDOW
from holter_core.snapshot import Snapshot
from holter_streams import limits
from holter_streams.cluster import Cluster
from holter_streams.merge import assemble
from holter_streams.merge.settle import settle, settle_gaps
from holter_streams.merge.tidy import tidy

_SETTLE_EVERY_SECONDS = 1.0
_TIDY_EVERY_SECONDS = 300.0


class EngineState(Struct, omit_defaults=True):
    """All that the engine knows. Checkpoints hold it, so a field may be added but never changed or removed."""

    clusters: dict[str, Cluster] = {}
    refused: int = 0


class Engine:
    def __init__(self, window: float = DEFAULT_WINDOW, state: EngineState | None = None) -> None:
        self.window = window
        self.state = state or EngineState()
        self._changed = set(self.state.clusters)

    @property
    def refused(self) -> int:
        """Records dropped because there were too many clusters."""
        return self.state.refused

    def names(self) -> list[str]:
        return sorted(self.state.clusters)

    def take_changed(self) -> set[str]:
        """The clusters that have changed or been removed since the last call."""
        changed, self._changed = self._changed, set()
        return changed

    def snapshot(self, name: str) -> Snapshot | None:
        cluster = self.state.clusters.get(name)
        return assemble.snapshot(name, cluster, self.window) if cluster else None

    def apply(self, record: Record, received: float | None = None) -> None:
        """Fold one record. `received` is the wall time at which it reached the broker."""
        now = record.at if received is None else received
        if isinstance(record, Tick):
            self._tick(now, record.cluster_expiry)
            return
        if (cluster := self.state.clusters.get(record.cluster)) is None:
            if len(self.state.clusters) >= limits.CLUSTERS:
                self.state.refused += 1
                return
            cluster = self.state.clusters[record.cluster] = Cluster(now, now, tidied_at=now)
        self._changed.add(record.cluster)
        if isinstance(record, Chunk):
            _take_chunk(cluster, record, now)
        else:
            _take_mark(cluster, record, now)

    def _tick(self, now: float, expiry: float) -> None:
        for name, cluster in list(self.state.clusters.items()):
            if now - cluster.heard > expiry:
                del self.state.clusters[name]
                self._changed.add(name)
            elif now - cluster.tidied_at > _TIDY_EVERY_SECONDS:
                tidy(cluster, now, expiry)
                self._changed.add(name)


def _take_chunk(cluster: Cluster, chunk: Chunk, now: float) -> None:
    shipper = cluster.shipper(chunk, now)
    source = shipper and cluster.take_chunk(chunk, shipper, now)
    for stream in source.all_streams() if source else ():
        # A backlog may hold more gaps than are kept, and no mark comes to count them.
        for beats in stream.sender_books():
            if beats.unsettled > 2 * limits.INCIDENTS:
                settle_gaps(cluster.books, beats, now, limits.NEVER - 1e3)


def _take_mark(cluster: Cluster, mark: Mark, now: float) -> None:
    if (shipper := cluster.shipper(mark, now)) is None:
        return
    cluster.take_mark(mark, shipper, now)
    last_word = mark.finished or mark.closing
    if last_word or now - cluster.settled_at >= _SETTLE_EVERY_SECONDS or cluster.holds_authority(shipper):
        settle(cluster, now, finished=mark.finished or (mark.closing and cluster.holds_authority(shipper)))
