"""What a format's handlers are given: the line at hand, and the trackers to tell."""

import posixpath
import re
from bisect import bisect_right
from dataclasses import dataclass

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

_PAGES = 256
_RECENT = 16
_MINUTES = {b":%02d:" % minute: minute * 60.0 for minute in range(60)}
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
        "_hour",
        "_hour_time",
        "anchors",
        "base",
        "books",
        "buffer",
        "end",
        "file",
        "label",
        "match",
        "place",
        "plain_from",
        "start",
        "stream",
        "time",
    )

    def __init__(self, place: Place, stream: Stream, label: str, buffer: bytes, anchors: list[Anchor]) -> None:
        self.place, self.stream, self.label, self.buffer, self.anchors = place, stream, label, buffer, anchors
        self.books = place.books
        self.plain_from, self.file, offset = anchors[-1]
        self.base = offset - self.plain_from
        """From position `plain_from` on, the buffer is the bytes of `file`, at their positions plus `base`."""
        self.start = self.end = 0
        self.match: re.Match[bytes] | None = None
        self.time = stream.last
        self._hour, self._hour_time = b"\n", 0.0

    def iso_time(self, stamp: bytes) -> float | None:
        """Parse `2025-03-04 10:00:00`, with any fraction. The date and hour are parsed once for many lines."""
        try:
            if not stamp.startswith(self._hour):
                self._hour, self._hour_time = stamps.hour(stamp, self.place.reading.zone, self.stream.last)
            seconds = float(stamp[17:].replace(b",", b"."))
            return self._hour_time + _MINUTES[stamp[13:17]] + seconds if 0 <= seconds < 62 else None
        except (ValueError, OverflowError, KeyError):
            return None

    def line(self) -> bytes:
        return self.buffer[self.start : self.end]

    def position(self) -> tuple[str, int]:
        file, offset = self.buffer_at()
        return file, offset + self.start

    def buffer_at(self) -> tuple[str, int]:
        """The file of the line at hand, and what to add to a position in that line to get its offset there."""
        if self.start >= self.plain_from:
            return self.file, self.base
        at, file, offset = self.anchors[bisect_right(self.anchors, self.start, key=lambda anchor: anchor[0]) - 1]
        return file, offset - at

    def evidence(self, text: bytes | None = None) -> Evidence:
        shown = (text or self.line())[: limits.EVIDENCE_CHARACTERS].decode("utf-8", "replace").strip()
        file, offset = self.buffer_at()
        return Evidence(self.time, file, offset + self.start, shown, self.place.origin)

    def unknown_wording(self) -> None:
        self.place.unrecognised.note(self.books, self.place.path, "wording", self.line())

    def keep_page(self, name: str, text: bytes) -> None:
        pages = self.stream.pages
        if name not in pages and len(pages) >= _PAGES:
            del pages[min(pages, key=lambda name: pages[name].time)]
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
        if beat:
            pulse.beat(self)
        else:
            pulse.alive(self)
        return pulse

    def autoscaler(self) -> tuple[Pulse, Scaling]:
        """The autoscaler wrote this line. Only its periodic lines show that its loop is turning."""
        pulse, scaling = self.stream.autoscaler, self.stream.scaling
        if pulse is None or scaling is None:
            pulse = self.stream.autoscaler = self._pulse(Role.RAY_AUTOSCALER)
            scaling = self.scaling()
            scaling.take_authority()
        scaling.unchanged = False
        if not pulse.periodic:
            pulse.alive(self)
        return pulse, scaling

    def scaling(self) -> Scaling:
        self.stream.scaling = self.stream.scaling or Scaling()
        self.stream.scaling.unchanged = False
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
        stream, style = self.stream, self.buffer.find(b" -- ", self.start, self.end) >= 0
        text = text[: limits.EVIDENCE_CHARACTERS].strip()
        if stream.recent and abs(self.time - stream.recent[-1][0]) > 1:
            stream.recent = []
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
