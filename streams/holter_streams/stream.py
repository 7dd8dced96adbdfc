"""The state of one log: the lines of one writer, in order. A plain file holds one; a paste may hold several."""

from msgspec import Struct, field

from holter_core import measures
from holter_core.snapshot import Evidence
from holter_core.vocabulary import Reason
from holter_streams.trackers.beats import Beats
from holter_streams.trackers.episodes import Episode, include
from holter_streams.trackers.pulse import Pulse
from holter_streams.trackers.scaling import Scaling
from holter_streams.trackers.tally import Tally
from holter_streams.trackers.waits import Waits
from holter_streams.trackers.worker import Worker


class Page(Struct, array_like=True, gc=False):
    """Figures that only matter while they are the latest. They are kept as logged, and parsed for a snapshot."""

    time: float
    text: bytes


class Stream(Struct, omit_defaults=True, gc=False):
    # Reading.
    format: str | None = None
    held: bytes = b""
    """The last record, while it may yet go on or its date is in doubt."""
    held_at: list[tuple[int, str, int]] = []
    """The anchors of its lines."""
    recent: list[tuple[float, bool, bytes]] = []
    doubled: bool = False
    """The last few records, for a log that holds each of them twice."""

    # Time, on the log's clock.
    first: float = 0
    last: float = 0
    """The time of the last event, or of the last line that a mark vouched for."""
    later: list[float] = []
    """Times of the lines since then. They show that the writer was alive."""
    clock: float = 0
    read_at: float = 0
    """When its last dated line was read, on the shipper's clock."""
    written: float = 0
    """When that line was written: earlier than `read_at` if the file was there before Holter."""
    lead: float | None = None
    """The log's clock less the shipper's, once a mark has tied the two."""
    holed: bool = False
    """Bytes are missing before the next line."""

    # Whose log it is.
    signature: str = ""
    """Equal for two copies of one authority's log, such as a file and its container's output."""
    component: str = ""
    node: str | None = None

    # What it says.
    beats: Beats | None = None
    worker: Worker | None = None
    gcs: Pulse | None = None
    autoscaler: Pulse | None = None
    scaling: Scaling | None = None
    waits: Waits | None = None
    work: Waits | None = None
    """Actors and placement groups, which count as demands only if the autoscaler lists none."""
    autoscaler_v2: bool = False
    planned_exits: list[str] = []
    failed_probe: tuple[str, Evidence] | None = None
    """A failed registration, unless the next line shows it to be an eviction."""
    refusals: dict[str, list[Episode]] = {}
    """Failed registrations, by member."""
    pages: dict[str, Page] = {}
    tally: Tally = field(default_factory=Tally)

    @property
    def is_authority(self) -> bool:
        return bool(self.beats or self.gcs or self.autoscaler or self.waits)

    @property
    def is_tracked(self) -> bool:
        """Whether time passing can change what it says."""
        return self.is_authority or bool(self.scaling or self.worker or self.work)

    def sender_books(self) -> list[Beats]:
        return [beats for beats in (self.beats, self.worker and self.worker.own_beats) if beats]

    def pulses(self) -> list[Pulse]:
        return [pulse for pulse in (self.gcs, self.autoscaler) if pulse]

    def tallies(self) -> list[Tally]:
        parts = [tracker.tally for tracker in (*self.sender_books(), self.waits, self.work) if tracker]
        beats = Tally()
        if self.beats:
            total = self.beats.other_beats + sum(member.beats for member in self.beats.members.values())
            beats.count(measures.HEARTBEATS, self.beats.role, by=total)
        for pulse in self.pulses():
            beats.count(measures.HEARTBEATS, pulse.role, by=pulse.beats)
        return [self.tally, beats, *parts, *(self.scaling.tallies() if self.scaling else [])]

    def pin(self) -> None:
        """A scan has ended: keep no reference to its buffer."""
        for member in self.beats.members.values() if self.beats else ():
            if member.match:
                member.pin()
        for pulse in self.pulses():
            pulse.pin()

    def conclude_probe(self) -> None:
        if self.failed_probe:
            name, evidence = self.failed_probe
            self.failed_probe = None
            self.tally.count(measures.REGISTRATION_FAILURES, "worker")
            if self.beats and self.beats.member(name, evidence.time):
                include(self.refusals.setdefault(name, []), Episode.of(evidence, Reason.UNREACHABLE))

    def excuse(self, time: float) -> None:
        """What happened before `time` cannot be known, so it is nobody's silence."""
        self.holed = False
        for beats in self.sender_books():
            beats.excuse(time)
        for pulse in self.pulses():
            pulse.excuse(time)

    def step(self, time: float) -> None:
        """The writer's clock was set to `time`."""
        for tracker in (self.scaling, self.waits, self.work):
            if tracker:
                tracker.shift(time - max(self.last, self.clock))
        self.excuse(time)
        self.first, self.last, self.clock, self.lead = min(self.first, time), time, time, None

    def forget(self, before: float) -> None:
        for tracker in (*self.sender_books(), *self.pulses(), self.scaling, self.waits, self.work):
            if tracker:
                tracker.forget(before)
        self.refusals = {name: episodes for name, episodes in self.refusals.items() if episodes[-1].last >= before}
        if self.worker:
            self.worker.complaints = [episode for episode in self.worker.complaints if episode.last >= before]
