"""The fast lane for autoscaler v1's log: ticks that come on time, most with a status that says nothing new.

It must leave the state as the ordinary handlers would, and stops at the first line that may be anything else.
"""

import re

from holter_core import measures
from holter_core.vocabulary import Role
from holter_streams import limits
from holter_streams.formats import autoscaler_status
from holter_streams.formats.base import NEXT_RECORD
from holter_streams.log import Log
from holter_streams.stream import Page
from holter_streams.trackers.pulse import LATE_AFTER

_INFO = rb"(?s:.{23}+)\tINFO [!-~]++ --"
_CHATTER = rb"(?: ?\n| (?:URL being|wait_for_|The autoscaler took [\d.]++ seconds to fetch|Fetched pod data))"
_NEXT = re.compile(
    rb"\n(?!" + _INFO + _CHATTER + rb")(?:======== Autoscaler status: ((?s:.{17}+))(\d\d\.\d++) ========(?=\n)"
    rb"|((?s:.{17}+))(\d\d,\d\d\d)\tINFO [!-~]++ -- The autoscaler took (\d{1,9}+\.\d++) seconds "
    rb"to complete the update iteration[^\n]*+|(?=[^\n]))"
)
_NEXT_STAMP = b"\n20"
_USAGE_BYTES = 2048
_RELIST_SECONDS = 3600
"""Waits expire a day after they were last listed, so a listing is taken in full now and then."""


def run(log: Log, position: int) -> tuple[int, int]:
    """Take routine lines from `position` on. Return the end of the last one taken, and where to scan on."""
    stream, buffer = log.stream, log.buffer
    pulse, scaling, page = stream.autoscaler, stream.scaling, stream.pages.get(autoscaler_status.PAGE)
    if not (pulse and scaling and page and pulse.untroubled) or stream.holed or position + 1 < log.plain_from:
        return position, position
    body, unchanged, patience = page.text, scaling.unchanged, LATE_AFTER[Role.RAY_AUTOSCALER]
    repeated, (nodes, demands) = body + _NEXT_STAMP, _around_usage(body)
    last, alive_at, beat_at, iterated_at = stream.last, pulse.alive_at, pulse.beat_at, scaling.iterated_at
    minute, minute_time, taken = b"", 0.0, None
    loops: list[bytes] = []
    while found := _NEXT.search(buffer, position):
        status_minute, status_seconds, loop_minute, loop_seconds, loop = found.groups()
        if (this_minute := status_minute or loop_minute) != minute:
            if this_minute is None:
                break
            stream.last = last
            minute, minute_time = this_minute, log.iso_time(this_minute + b"00") or 0
        time = minute_time + float(status_seconds or loop_seconds.replace(b",", b"."))
        if not last - 1 <= time <= alive_at + patience:
            break
        end = found.end()
        if loop:
            if time == iterated_at:
                break
            iterated_at = time
            loops.append(loop)
        elif beat_at < time < beat_at + patience:
            current = unchanged and time < scaling.listed_at + _RELIST_SECONDS
            if not (current and buffer.startswith(repeated, end)):
                if current and (similar := _with_other_usage(buffer, end, nodes, demands)):
                    stream.pages[autoscaler_status.PAGE] = Page(time, body := similar)
                elif (following := NEXT_RECORD.search(buffer, end)) and following.start() < end + limits.BLOCK_BYTES:
                    log.start, log.end, log.time = found.start() + 1, end, time
                    autoscaler_status.take(log, scaling, body := buffer[end : following.start()])
                    unchanged, (nodes, demands) = scaling.unchanged, _around_usage(body)
                else:
                    break
                repeated = body + _NEXT_STAMP
            end += len(body)
            pulse.spacing, beat_at = time - beat_at, time
            pulse.beats += 1
        else:
            break
        position, taken = end, found
        last = alive_at = time
    stream.last = last
    if taken:
        pulse.alive_at, pulse.beat_at, pulse.life.last = alive_at, beat_at, max(pulse.life.last, alive_at)
        pulse.match, pulse.file, pulse.offset = taken, log.file, log.base
        scaling.iterated_at = iterated_at
        if loops:
            scaling.tally.observe_all(measures.AUTOSCALER_LOOP, map(float, loops))
    return position, found.start() if found else len(buffer)


def _around_usage(body: bytes) -> tuple[bytes, bytes]:
    return body[: body.find(b"Usage:") + len(b"Usage:")], body[body.rfind(b"Demands:") :] + _NEXT_STAMP


def _with_other_usage(buffer: bytes, start: int, nodes: bytes, demands: bytes) -> bytes | None:
    """The block at `start`, if it differs from the last in nothing but its figures of resources in use."""
    usage = start + len(nodes)
    end = buffer.find(demands, usage, usage + len(demands) + _USAGE_BYTES) if buffer.startswith(nodes, start) else -1
    if end < 0 or NEXT_RECORD.search(buffer, usage, buffer.find(b"\n", end)):
        return None
    return buffer[start : end + len(demands) - len(_NEXT_STAMP)]
