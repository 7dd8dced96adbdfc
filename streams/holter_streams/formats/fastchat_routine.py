"""The fast lane for a controller's log: beats that come on time, refreshes of healthy workers, and dispatches.

Such lines are nearly all of the log. They need no sweep for deadlines: while any member is on time the controller
is not stalled, and others' misses are dated by their deadlines whenever they are charged. The lane must leave the
state as the ordinary handlers would, and stops at the first line that is anything else.
"""

import re

from holter_core.vocabulary import State
from holter_streams.formats.fastchat_words import REGISTRATION_BYTES, dispatch, registration
from holter_streams.log import Log
from holter_streams.stream import Page

_INFO = rb"\d(?s:.{18}+) \| INFO \| "
# Most lines are followed by the web server's, which is cheaper to pass over in the same match.
_LINES = re.compile(
    rb"\n(?:((?s:.{19}+)) \| INFO \| controller \| "
    rb"(?:Receive heart beat\. ([^\n]++)|(Register done: |names: )([^\n]*+))"
    rb"(?:\n%bstdout \||)|(?!%b(?:stdout \||controller \| Register a new worker))(?=[^\n]))" % (_INFO, _INFO)
)
_SECONDS = {b"%02d" % second: float(second) for second in range(60)}


def run(log: Log, position: int) -> tuple[int, int]:
    """Take routine lines from `position` on. Return the end of the last one taken, and where to scan on."""
    stream, beats, buffer = log.stream, log.stream.beats, log.buffer
    if (
        beats is None
        or position + 1 < log.plain_from
        or beats.observer.outage
        or stream.holed
        or (stream.waits and stream.waits.open)
    ):
        return position, position
    members, pages, file, base = beats.members, stream.pages, log.file, log.base
    last = time = stream.last
    parsed, minute, minute_time = b"", b"\n", 0.0
    taken = on_time = None
    found: re.Match[bytes] | None
    for found in _LINES.finditer(buffer, position):
        stamp, name, opening, rest = found.groups()
        if stamp != parsed:
            if stamp is None:
                break
            if not stamp.startswith(minute):
                stream.last = last
                minute, minute_time = stamp[:17], log.iso_time(stamp[:17] + b"00") or 0
            parsed, time = stamp, minute_time + _SECONDS.get(stamp[17:], -minute_time)
            if time < last:
                break
        if name:
            try:
                member = members[name.decode()]
            except (KeyError, UnicodeDecodeError):
                break
            if not member.shortest <= time - member.beat_at <= member.longest:
                break
            member.beat_at = time
            member.beats += 1
        elif opening == b"Register done: ":
            worker, models, queue = registration(rest[:REGISTRATION_BYTES])
            if worker not in members or (member := members[worker]).state is not State.ALIVE:
                break
            if member.longest < 0 or time > member.beat_at + member.longest:
                break
            member.alive_at = member.joined = time
            member.models, member.queue = models, queue
        else:
            page, lengths = dispatch(rest)
            if on_time is None or time > on_time.beat_at + on_time.longest or page not in pages:
                break
            pages[page] = Page(time, lengths)
            taken, last = found, time
            continue
        if member.match is None:
            member.file, member.offset = file, base
        member.match = taken = found
        last, on_time = time, member
    else:
        found = None
    stream.last = last
    return buffer.find(b"\n", taken.start() + 1) if taken else position, found.start() if found else len(buffer)
