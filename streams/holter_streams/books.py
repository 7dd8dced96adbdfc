"""Facts that any of a cluster's logs may add to. Each is kept so that the order of arrival does not matter."""

from bisect import insort

from msgspec import Struct, field

from holter_core.snapshot import Evidence, Sample
from holter_core.vocabulary import Reason
from holter_streams import limits
from holter_streams.trackers.episodes import Episode, include
from holter_streams.trackers.nodes import Nodes
from holter_streams.trackers.tally import Tally

_GOODBYES_A_MEMBER = 50
_PEAK_SECONDS = 120


class DebugState(Struct):
    node: str | None
    modified: float
    samples: list[Sample]


class Books(Struct, omit_defaults=True):
    nodes: Nodes = field(default_factory=Nodes)
    goodbyes: dict[str, list[Evidence]] = {}
    """When members other than Ray's nodes said that they were stopping."""
    peaks: dict[str, dict[int, tuple[float, float, float]]] = {}
    """By component, then by the two latest periods: the worst event-loop figures of any of its processes."""
    gcs_crashes: list[Episode] = []
    """Told by logs other than the GCS's own."""
    debug_states: dict[str, DebugState] = {}
    tally: Tally = field(default_factory=Tally)

    def goodbye(self, member: str, evidence: Evidence) -> None:
        if member not in self.goodbyes and len(self.goodbyes) >= limits.MEMBERS:
            self.tally.hit("members")
            return
        insort(said := self.goodbyes.setdefault(member, []), evidence)
        del said[:-_GOODBYES_A_MEMBER]

    def gcs_crashed(self, evidence: Evidence) -> None:
        include(self.gcs_crashes, Episode.of(evidence, Reason.CRASHED), 5)

    def peak(self, component: str, time: float, figures: tuple[float, float, float]) -> None:
        periods = self.peaks.setdefault(component, {})
        period = int(time // _PEAK_SECONDS)
        a, b, c = map(max, periods.get(period, figures), figures)
        periods[period] = (a, b, c)
        if len(periods) > 2:
            del periods[min(periods)]
