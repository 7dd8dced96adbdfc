"""One member whose beats an observer logs."""

from collections.abc import Sequence

from holter_core.snapshot import Evidence
from holter_core.vocabulary import Reason, State
from holter_streams.limits import NEVER
from holter_streams.trackers import interval as intervals
from holter_streams.trackers.gaps import Gap
from holter_streams.trackers.sighting import Sighted

OVERDUE_SECONDS = 2.0


class Sender(Sighted, omit_defaults=True, gc=False):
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
        return self.evidence(self.last_seen, origin)

    def note_beat(self, time: float, usual: Sequence[float]) -> None:
        """Learn from a beat that is not simply on time."""
        previous, self.beat_at = self.beat_at, time
        self.beats += 1
        if not self.fixed and not (self.learned and abs(time - previous - self.interval) <= self._slack()):
            if self.recent[-1:] != [previous]:
                self.recent = [previous] if previous else []
            self.recent = [*self.recent[1 - intervals.HISTORY :], time]
            if found := intervals.learn(self.recent, usual, self.interval if self.learned else None):
                self.interval, self.grace, self.learned = found, found / 2, True
        if self.state is State.ALIVE and (self.fixed or self.learned):
            self.shortest, self.longest = (
                0 if self.fixed else self.interval - self._slack(),
                self.interval + self._slack(),
            )

    def _slack(self) -> float:
        """How late a beat may be and still be on time."""
        return min(intervals.tolerance(self.interval), self.grace, OVERDUE_SECONDS)
