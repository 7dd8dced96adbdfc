"""How a format describes itself: the header that its records begin with, and the messages that matter."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from holter_streams.log import Log

Handler = Callable[[Log, bytes], None]

STAMP = rb"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d"
TO_NEXT_RECORD = -1

ODD = (
    rb'(?:[^\n]*:\d\d:\d\d[,. Z\]+]|\{"|[\x1b#`]|==> |\([\w.]++,? ?(?:\+|pid=|ip=|\) \S)'
    rb"|[^\n ]++(?<=\.(?:err|out|log|txt)))"
)
"""Matches every line that may begin a record, be wrapped, or head another file; and few lines that just continue."""


def end_of_block(line: bytes) -> re.Pattern[bytes]:
    """Finds the newline before such a line. In Ray's dumps and status blocks, lines begin with white space, a dash or
    a capital, and stepping onto that byte rules them out twice as fast as looking ahead at it."""
    return re.compile(rb"\n[^-\t-\r A-Z](?<=(?=%b).)" % line)


NEXT_RECORD = end_of_block(ODD)


@dataclass(frozen=True, slots=True)
class Message:
    opening: bytes
    """A pattern, without groups, for how the message begins. Start it with a literal: those are tried fastest."""
    handler: Handler
    """Called with the text from the opening to the end of the line."""
    reach: int = 0
    """Give the handler this many more bytes, or all the lines up to the next record."""
    restarts: bool = False
    """It shows that its writer was down, which explains the silence before it."""
    until: re.Pattern[bytes] | None = None
    """Finds the next record, where some records belong to this one."""


@dataclass
class Messages:
    """Messages in the order in which they are tried."""

    entries: list[Message] = field(default_factory=list)

    def on(
        self, *openings: bytes, reach: int = 0, restarts: bool = False, until: re.Pattern[bytes] | None = None
    ) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            self.entries += [Message(opening, handler, reach, restarts, until) for opening in openings]
            return handler

        return register

    def __add__(self, other: "Messages") -> "Messages":
        return Messages(self.entries + other.entries)

    def dispatch(self, log: Log, text: bytes) -> bool:
        """Handle a message that was not scanned in place, such as one from a JSON record."""
        if found := self._pattern.match(text):
            self.entries[(found.lastindex or 0) - 1].handler(log, text)
        return found is not None

    @cached_property
    def _pattern(self) -> re.Pattern[bytes]:
        return re.compile(b"|".join(message.opening + b"()" for message in self.entries))


def only(handler: Handler, reach: int = 0, until: re.Pattern[bytes] | None = None) -> Messages:
    """Send whatever follows a header to one handler."""
    return Messages([Message(b"", handler, reach, until=until)])


@dataclass(frozen=True)
class Lines:
    """One kind of line: a pattern for its header, with the stamp as its one group if it has a stamp."""

    header: bytes
    messages: Messages
    coloured: bytes = rb"\x1b"
    """What follows the header when the message begins with a colour, and has to be unwrapped first."""


@dataclass(frozen=True)
class Format:
    name: str
    header: bytes
    """A strict pattern, without groups, by which its records are recognised anywhere in a line."""
    lines: tuple[Lines, ...]
    """The first has the header that every ordinary record has."""
    parse_time: Callable[[Log, bytes], float | None] = Log.iso_time
    routine: Callable[[Log, int], tuple[int, int]] | None = None
    """A fast lane for runs of lines that change little. It returns where the last line that it took ends, and where
    to scan on."""
    opens_file_only: bool = False
    """Its header also occurs inside other formats' records, so it counts only before any other."""
