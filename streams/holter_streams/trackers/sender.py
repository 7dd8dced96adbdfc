"""One member whose beats an observer logs."""

from collections.abc import Sequence

from msgspec import Struct

from holter_core.snapshot import Evidence
from holter_core.vocabulary import Reason, State
from holter_streams.limits import EVIDENCE_CHARACTERS, NEVER
from holter_streams.trackers import interval as intervals
from holter_streams.trackers.gaps import Gap

_CALM_GAPS = 3


class Sender(Struct, omit_defaults=True):
    first: float
    joined: float
    since: float
    interval: float
    grace: float
    fixed: bool = False
    """The interval was given, not learned."""
    learned: bool = False
    state: State = State.UNOBSERVED
    reason: Reason | None = None
    beats: int = 0
    missed: int = 0
    beat_at: float = 0
    alive_at: float = 0
    """Its last sign of life other than a beat."""
    excused_at: float = 0
    """Nothing is known of the time before this."""
    owed: int = 0
    """Deadlines already dealt with since the latest of those three times."""
    return_by: float = NEVER
    gap: Gap | None = None
    shortest: float = 0
    longest: float = -1
    """A beat that follows the last by a time in this range changes nothing else, and takes the fast path."""
    recent: list[float] = []
    line: bytes = b""
    offset: int = 0
    file: str = ""
    """Its last sign of life, kept raw: it becomes evidence only if a gap follows."""
    models: tuple[str, ...] = ()
    queue: float | None = None

    @property
    def last_seen(self) -> float:
        return max(self.beat_at, self.alive_at) or self.first

    @property
    def watched(self) -> bool:
        return self.state is State.ALIVE or self.state is State.LATE

    def due(self) -> float:
        """When its next unanswered beat is due."""
        return max(self.beat_at, self.alive_at, self.excused_at) + (self.owed + 1) * self.interval

    def deadline(self) -> float:
        if self.state is State.UNOBSERVED:
            return self.return_by
        if self.reason is Reason.NOT_BACK:
            return NEVER
        return self.due() + self.grace

    def last_line(self, origin: str) -> Evidence:
        text = self.line.decode(errors="replace").strip()[:EVIDENCE_CHARACTERS]
        return Evidence(self.last_seen, self.file, self.offset, text, origin)

    def note_beat(self, time: float, usual: Sequence[float]) -> None:
        """Learn from a beat, and open the fast path once beats are regular."""
        previous, self.beat_at = self.beat_at, time
        self.beats += 1
        if self.fixed:
            self.shortest, self.longest = 0, NEVER
            return
        if not self.recent and previous:
            self.recent.append(previous)
        self.recent.append(time)
        del self.recent[: -intervals.HISTORY]
        slack = intervals.tolerance(self.interval)
        tail = self.recent[-_CALM_GAPS - 1 :]
        on_time = [abs(tail[at] - tail[at - 1] - self.interval) <= slack for at in range(1, len(tail))]
        if self.learned and len(on_time) == _CALM_GAPS and all(on_time):
            self.recent = []
            self.shortest, self.longest = self.interval - slack, self.interval + slack
            return
        self.longest = -1
        if found := intervals.learn(self.recent, usual, self.interval if self.learned else None):
            self.interval, self.grace, self.learned = found, found / 2, True
