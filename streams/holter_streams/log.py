"""What a format's handlers are given: the line at hand, and the trackers to tell."""

import posixpath
import re
from bisect import bisect_right
from dataclasses import dataclass
from datetime import datetime

from holter_core.records import Reading
from holter_core.snapshot import Evidence
from holter_core.vocabulary import Role
from holter_streams import limits, stamps
from holter_streams.books import Books
from holter_streams.stream import Page, Stream
from holter_streams.trackers.nodes import ADDRESS, ALIAS
from holter_streams.trackers.pulse import Life, Pulse
from holter_streams.trackers.scaling import Scaling
from holter_streams.trackers.waits import Waits
from holter_streams.unrecognised import Unrecognised

Anchor = tuple[int, str, int]
"""A position in a buffer, and the file and offset that its byte came from."""

_PAGES = 32
_RECENT = 16
_LABELLED_ADDRESS = re.compile(r"\bip=([\w.:]+)")


def word(raw: bytes) -> str:
    """Log text as a name or label."""
    return raw[: limits.LABEL_CHARACTERS].decode("utf-8", "replace").strip()


@dataclass(slots=True)
class Place:
    """Where the bytes at hand come from."""

    books: Books
    origin: str
    path: str
    reading: Reading
    unrecognised: Unrecognised
    now: float
    """When they were read, on the shipper's clock."""
    modified: float
    members: dict[str, None]
    """The members whose own logs this shipper reads."""


class Log:
    """One pass over a buffer of one stream's lines. Each line in the buffer follows a newline."""

    __slots__ = (
        "_minute",
        "_minute_time",
        "anchors",
        "books",
        "buffer",
        "end",
        "label",
        "place",
        "start",
        "stream",
        "time",
    )

    def __init__(self, place: Place, stream: Stream, label: str, buffer: bytes, anchors: list[Anchor]) -> None:
        self.place, self.stream, self.label, self.buffer, self.anchors = place, stream, label, buffer, anchors
        self.books = place.books
        self.start = self.end = 0
        self.time = stream.last
        self._minute, self._minute_time = b"\n", 0.0

    def iso_time(self, stamp: bytes) -> float | None:
        """Parse `2025-03-04 10:00:00`, with any fraction. Only the seconds are parsed anew for each line."""
        try:
            if not stamp.startswith(self._minute):
                moment = datetime.fromisoformat(stamp[:16].decode())
                self._minute_time = stamps.local(moment, stamps.zone(self.place.reading.zone), self.stream.last)
                self._minute = stamp[:17]
            seconds = float(stamp[17:].replace(b",", b"."))
        except (ValueError, OverflowError):
            return None
        return self._minute_time + seconds if 0 <= seconds < 62 else None

    def line(self) -> bytes:
        return self.buffer[self.start : self.end]

    def position(self) -> tuple[str, int]:
        at, file, offset = self.anchors[-1]
        if self.start < at:
            at, file, offset = self.anchors[bisect_right(self.anchors, self.start, key=lambda anchor: anchor[0]) - 1]
        return file, offset + self.start - at

    def evidence(self, text: bytes | None = None) -> Evidence:
        shown = (text or self.line())[: limits.EVIDENCE_CHARACTERS].decode("utf-8", "replace").strip()
        file, offset = self.position()
        return Evidence(self.time, file, offset, shown, self.place.origin)

    def unknown_wording(self) -> None:
        self.place.unrecognised.note(self.books, self.place.path, "wording", self.line())

    def keep_page(self, name: str, text: bytes) -> None:
        pages = self.stream.pages
        if name in pages or len(pages) < _PAGES:
            pages[name] = Page(self.time, text)

    def sign(self, role: Role) -> None:
        """Copies of a log are known by their first event."""
        if not self.stream.signature:
            self.stream.signature = f"{role} {self.time} {self.line()[-40:].strip().hex()}"

    def gcs(self, *, beat: bool = False) -> Pulse:
        """The GCS wrote this line, so it is alive."""
        if (pulse := self.stream.gcs) is None:
            pulse = self.stream.gcs = self._pulse(Role.RAY_GCS)
            self.stream.component = self.stream.component or "gcs"
            self.books.nodes.judged = True
        (pulse.beat if beat else pulse.alive)(self.time, self.line(), *self.position())
        return pulse

    def autoscaler(self) -> tuple[Pulse, Scaling]:
        """The autoscaler wrote this line. Only its periodic lines show that its loop is turning."""
        pulse, scaling = self.stream.autoscaler, self.stream.scaling
        if pulse is None or scaling is None:
            pulse = self.stream.autoscaler = self._pulse(Role.RAY_AUTOSCALER)
            scaling = self.scaling()
            scaling.take_authority()
        if not pulse.periodic:
            pulse.alive(self.time, self.line(), *self.position())
        return pulse, scaling

    def scaling(self) -> Scaling:
        self.stream.scaling = self.stream.scaling or Scaling()
        return self.stream.scaling

    def waits(self) -> Waits:
        self.stream.waits = self.stream.waits or Waits()
        return self.stream.waits

    def work(self) -> Waits:
        self.stream.work = self.stream.work or Waits()
        return self.stream.work

    def own_node(self) -> str:
        """The key of the node that this log belongs to."""
        if self.stream.node:
            return self.stream.node
        if found := _LABELLED_ADDRESS.search(self.label):
            return ADDRESS + found[1]
        return self._alias()

    def name_own_node(self, node: str, address: str | None = None, *, alive: bool = True) -> None:
        nodes = self.books.nodes
        if self.stream.node != node:
            self.stream.node = node
            nodes.name(self._alias(), node, self.time)
            self.claim(node)
        (nodes.seen if alive else nodes.locate)(node, self.time, address)

    def claim(self, member: str) -> None:
        if len(self.place.members) < limits.REPEATS:
            self.place.members[member] = None

    def is_repeat(self, text: bytes) -> bool:
        """Whether this record was just told under another kind of header, or the log holds every record twice."""
        stream, style = self.stream, b" -- " in self.line()
        text = text[: limits.EVIDENCE_CHARACTERS].strip()
        for index, (time, other_style, other) in enumerate(stream.recent):
            if time == self.time and other == text and (stream.doubled or other_style != style):
                del stream.recent[index]
                return True
        stream.recent = [*stream.recent[-_RECENT:], (self.time, style, text)]
        return False

    def _alias(self) -> str:
        # A process's `.out` and `.err` are twins, and only the first names the node.
        stem, label = posixpath.splitext(self.place.path)[0], posixpath.splitext(self.label)[0]
        return f"{ALIAS}{self.place.origin}\n{stem}\n{label}"

    def _pulse(self, role: Role) -> Pulse:
        self.sign(role)
        return Pulse(role, [Life(self.time, self.time)], alive_at=self.time, origin=self.place.origin)
