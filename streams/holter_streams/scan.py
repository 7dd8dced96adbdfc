"""Finding the records that matter in a buffer of whole lines, without splitting it into lines.

One pattern per format: a newline, the header, then an alternation of its messages. Its last branch stops at any
line that may belong to another format or be wrapped, so plain files pay nothing for those possibilities.
Whatever happens here must not depend on where the buffer ends: a record that may go on is held for the next one.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from holter_streams import clock, limits
from holter_streams.clock import BACK_SECONDS, LEAP_SECONDS
from holter_streams.formats import FORMATS
from holter_streams.formats.base import NEXT_RECORD, ODD, TO_NEXT_RECORD, Format, Message
from holter_streams.headers import format_at
from holter_streams.log import Log

_LOOK_AHEAD_BYTES = 64 * 1024
_ODD_LINE = re.compile(rb"\n(?![-\s])" + ODD)
_FIRST_LINE = re.compile(rb"\n[^\n]")


@dataclass(frozen=True, slots=True)
class _Table:
    format: Format
    pattern: re.Pattern[bytes]
    entries: dict[int | None, tuple[int, int, Message]]
    """By the pattern's last matched group: the stamp's group (0 if none), the message's start, and the message."""
    dated: re.Pattern[bytes]
    last_dated: re.Pattern[bytes]


@cache
def _table(name: str) -> _Table:
    layout = FORMATS[name]
    entries: dict[int | None, tuple[int, int, Message]] = {}
    branches, group = [], 0
    for lines in layout.lines:
        stamp = group + 1 if re.compile(lines.header).groups else 0
        text = group = max(stamp, group) + 1
        endings = []
        for message in lines.messages.entries:
            entries[group := group + 1] = (stamp, text, message)
            endings.append(message.opening + b"()")
        group += 1
        branches.append(lines.header + b"()(?:" + b"|".join([*endings, lines.coloured + b"()"]) + b")")
    own = re.sub(rb"(?<!\\)\((?!\?)", b"(?:", layout.lines[0].header)
    pattern = re.compile(rb"\n(?![-\t-\r ])(?:%b|(?!%b|\[state-dump)%b())[^\n]*+" % (b"|".join(branches), own, ODD))
    dated = b"\n" + layout.lines[0].header
    return _Table(layout, pattern, entries, re.compile(dated), re.compile(b"(?s:.*)" + dated))


class Scan:
    """One pass. `plain` says that the buffer is the file's own bytes, and `final` that nothing is to be held."""

    __slots__ = ("dated", "final", "formats", "log", "noted", "plain_from")

    def __init__(self, log: Log, formats: list[str], *, plain_from: int | None, final: bool) -> None:
        self.log, self.formats, self.plain_from, self.final = log, formats, plain_from, final
        self.noted = 0
        """Lines before this position have had their effect on the clock."""
        self.dated = False

    def run(self) -> int | None:
        """Scan to the end, or return the position of a plain line that has to be unwrapped first."""
        log, position = self.log, 0
        buffer, stream = log.buffer, log.stream
        while True:
            if stream.format is None:
                found = _FIRST_LINE.search(buffer, position)
                stop = found and found.start()
            else:
                table = _table(stream.format)
                stop = self._scan(table, position)
                self._note_lines(table, len(buffer) - len(stream.held) if stop is None else stop)
            if stop is None:
                return None
            name = format_at(buffer, stop + 1, first=stream.format is None)
            if name and name != stream.format:
                stream.format, position, self.noted = name, stop, stop
                if name not in self.formats:
                    self.formats.append(name)
            elif self.plain_from is not None and stop + 1 >= self.plain_from:
                return stop + 1
            else:
                position = stop + 1

    def _scan(self, table: _Table, position: int) -> int | None:
        log = self.log
        buffer, stream = log.buffer, log.stream
        search, entries, parse_time = table.pattern.search, table.entries, table.format.parse_time
        routine = table.format.routine
        while True:
            if routine:
                taken, resume = routine(log, position)
                if taken > position:
                    stream.later, log.time, self.noted, self.dated = [], stream.last, taken, True
                position = resume
            if (found := search(buffer, position)) is None:
                break
            if (entry := entries.get(found.lastindex)) is None:
                return found.start()
            stamp, text, message = entry
            start, position = found.span()
            log.start, log.end, log.match = start + 1, position, found
            end = position
            if message.reach:
                if (end := self._extent(position, message)) < 0:
                    self._hold()
                    break
                position = end if message.reach == TO_NEXT_RECORD else position
            if stamp:
                time = parse_time(log, found[stamp])
                last = stream.last
                if time is None or not last - BACK_SECONDS <= time <= last + LEAP_SECONDS or stream.holed:
                    following, sure = self._following(table) if last else (None, True)
                    if not sure:
                        self._hold()
                        break
                    if time is None or (time := clock.believe(stream, log.place, time, following)) is None:
                        log.place.unrecognised.note(log.books, log.place.path, "format", log.line())
                        continue
                if (beats := stream.beats) and time > beats.due:
                    self._note_lines(table, start)
                    clock.witness(stream, time, restarted=message.restarts)
                if stream.later:
                    stream.later = []
                stream.last = log.time = time
                self.noted, self.dated = position, True
            message.handler(log, buffer[found.end(text) : end])
        return None

    def _extent(self, line_end: int, message: Message) -> int:
        """Where a record that spans lines ends, or -1 if the buffer ends too soon to tell."""
        buffer, reach = self.log.buffer, message.reach
        whole = reach == TO_NEXT_RECORD
        farthest = line_end + (limits.BLOCK_BYTES if whole else reach)
        # The scan goes on through the lines within a fixed reach, so none that it would stop at may be held.
        until = (message.until or NEXT_RECORD) if whole else _ODD_LINE
        end_of_line = buffer.find(b"\n", farthest)
        if found := until.search(buffer, line_end, len(buffer) if end_of_line < 0 else end_of_line):
            return found.start()
        if farthest < len(buffer):
            if whole:
                self.log.books.tally.hit("block_bytes")
            return farthest
        return len(buffer) - 1 if self.final else -1

    def _following(self, table: _Table) -> tuple[float | None, bool]:
        """The time of the next dated line, and whether more bytes could not change that answer."""
        log = self.log
        for line in _ODD_LINE.finditer(log.buffer, log.end):
            if line.start() >= log.end + _LOOK_AHEAD_BYTES:
                break
            if found := table.dated.match(log.buffer, line.start()):
                return table.format.parse_time(log, found[1]), True
            if not (known := table.pattern.match(log.buffer, line.start())) or known.lastindex not in table.entries:
                return None, True  # It may need unwrapping, which a held line never gets.
        return None, self.final or len(log.buffer) > log.end + _LOOK_AHEAD_BYTES

    def _hold(self) -> None:
        log = self.log
        log.stream.held = log.buffer[log.start :]
        later = [(at - log.start + 1, file, offset) for at, file, offset in log.anchors if at > log.start]
        log.stream.held_at = [(1, *log.position()), *later]

    def _note_lines(self, table: _Table, end: int) -> None:
        """Tell the clock of the lines between the last event and `end`: all, or just the last if that will do."""
        log, start = self.log, self.noted
        self.noted = max(start, end - 1)
        if not table.dated.groups:
            return
        buffer, every = log.buffer, log.stream.beats is not None
        for line in table.dated.finditer(buffer, start, end) if every else _backwards(table, buffer, start, end):
            if (time := table.format.parse_time(log, line[1])) is not None:
                clock.note_line(log.stream, time)
                self.dated = True
                if not every:
                    break


def _backwards(table: _Table, buffer: bytes, start: int, end: int) -> Iterator[re.Match[bytes]]:
    while found := table.last_dated.match(buffer, start, end):
        yield found
        end = found.start(1)
