"""The fast lane for autoscaler v1's log: ticks that come on time, most with a status that says nothing new.

It must leave the state as the ordinary handlers would, and stops at the first line that may be anything else.
"""

import re
from functools import lru_cache

from holter_core import measures
from holter_core.vocabulary import Role
from holter_streams import limits
from holter_streams.formats.autoscaler_status import END, PAGE, take
from holter_streams.log import Log
from holter_streams.stream import Page
from holter_streams.trackers.pulse import LATE_AFTER

_INFO = rb"[0-9].{18}+,[0-9]{3}+\tINFO [!-~]++ --"
_CHATTER = rb"(?: ?\n| (?:URL being|wait_for_|The autoscaler took [.0-9]++ seconds to fetch|Fetched pod data))"
_NEXT = re.compile(
    rb"\n(?:======== Autoscaler status: ((?s:.{17}+))([0-9][0-9]\.[0-9]++) ========(?=\n)"
    rb"|(?!" + _INFO + _CHATTER + rb")(?:"
    rb"((?s:.{17}+))([0-9][0-9],[0-9]{3}+)\tINFO [!-~]++ -- The autoscaler took ([0-9]{1,9}+\.[0-9]++) seconds "
    rb"to complete the update iteration[^\n]*+|(?=[^\n])))"
)
_USAGE = re.compile(rb"(?:\n [^\n]{0,200}+){1,32}")
_PATIENCE = LATE_AFTER[Role.RAY_AUTOSCALER]
_RELIST_SECONDS = 3600
"""Waits expire a day after they were last listed, so a listing is taken in full now and then."""
_number = lru_cache(maxsize=2048)(float)
"""Loop times repeat, and looking one up takes a third of the time that parsing it does."""


def run(log: Log, position: int) -> tuple[int, int]:
    """Take routine lines from `position` on. Return the end of the last one taken, and where to scan on."""
    stream, buffer, search = log.stream, log.buffer, _NEXT.search
    pulse, scaling, page = stream.autoscaler, stream.scaling, stream.pages.get(PAGE)
    if not (pulse and scaling and page and pulse.untroubled) or stream.holed or position + 1 < log.plain_from:
        return position, position
    if not ((found := search(buffer, position)) and found.lastindex):
        return position, found.start() if found else len(buffer)
    body, next_stamp = page.text, b"\n" + (found[1] or found[3])[: len("2025-")]
    repeated, around = body + next_stamp, None
    current_until = scaling.listed_at + _RELIST_SECONDS if scaling.unchanged else 0
    last, alive_at, beat_at, iterated_at = stream.last, pulse.alive_at, pulse.beat_at, scaling.iterated_at
    spacing, beats = pulse.spacing, 0
    minute, minute_time, taken = b"", 0.0, None
    loops: list[bytes] = []
    while found:
        status_minute, status_seconds, loop_minute, loop_seconds, loop = found.groups()
        if (this_minute := status_minute or loop_minute) != minute:
            if this_minute is None:
                break
            stream.last = last
            minute, minute_time = this_minute, log.iso_time(this_minute + b"00") or 0
        if loop:
            time = minute_time + float(loop_seconds.replace(b",", b"."))
            if time == iterated_at or not last - 1 <= time <= alive_at + _PATIENCE:
                break
            position, iterated_at = found.end(), time
            loops.append(loop)
        else:
            time, start = minute_time + float(status_seconds), found.end()
            if not (last - 1 <= time <= alive_at + _PATIENCE and beat_at < time < beat_at + _PATIENCE):
                break
            if time >= current_until or not buffer.startswith(repeated, start):
                around = (around or _around_usage(body + next_stamp)) if time < current_until else None
                if around and (end := _differs_in_usage(buffer, start, around)):
                    stream.pages[PAGE] = Page(time, body := buffer[start : end - len(next_stamp)])
                elif (after := END.search(buffer, start)) and after.start() < start + limits.BLOCK_BYTES:
                    log.start, log.end, log.time = found.start() + 1, start, time
                    take(log, scaling, body := buffer[start : after.start()])
                    current_until, around = (time + _RELIST_SECONDS if scaling.unchanged else 0), None
                else:
                    break
                repeated = body + next_stamp
            position, spacing, beat_at = start + len(body), time - beat_at, time
            beats += 1
        last = alive_at = time
        taken, found = found, search(buffer, position)
    stream.last = last
    if taken:
        pulse.alive_at, pulse.beat_at, pulse.spacing, pulse.beats = alive_at, beat_at, spacing, pulse.beats + beats
        pulse.life.last = max(pulse.life.last, alive_at)
        pulse.match, pulse.file, pulse.offset = taken, log.file, log.base
        scaling.iterated_at = iterated_at
        if loops:
            scaling.tally.observe_all(measures.AUTOSCALER_LOOP, map(_number, loops))
    return position, found.start() if found else len(buffer)


def _around_usage(body: bytes) -> tuple[bytes, bytes]:
    """What stands before a block's figures of resources in use, and what follows them."""
    start = body.find(b"Usage:") + len(b"Usage:")
    usage = _USAGE.match(body, start, body.rfind(b"Demands:"))
    return body[:start], body[usage.end() if usage else start :]


def _differs_in_usage(buffer: bytes, start: int, around: tuple[bytes, bytes]) -> int | None:
    """The end of the text at `start`, if it differs from the last block in nothing but those figures."""
    before, after = around
    usage = _USAGE.match(buffer, start + len(before)) if buffer.startswith(before, start) else None
    if usage and buffer.startswith(after, end := usage.end()):
        return end + len(after)
    return None
