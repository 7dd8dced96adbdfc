"""Ray's C++ logs before 1.2, which have no year: `W1212 04:43:15.261960 24873 monitor.cc:48] message`."""

from datetime import datetime

from holter_streams import stamps
from holter_streams.formats import ray_core
from holter_streams.formats.base import Format, Lines
from holter_streams.log import Log

# gRPC's look-alike lines have month 00.
_STAMP = rb"(?:0[1-9]|1[0-2])[0-3]\d \d\d:\d\d:\d\d\.\d{3,6}"
_REST = rb" +\d+(?: +\d+)? [\w.-]+:\d+\] ?"
_LEAP_YEAR = 2000


def _time(log: Log, stamp: bytes) -> float | None:
    place, last = log.place, log.stream.last
    where = stamps.zone(place.reading.zone)
    try:
        moment = datetime.fromisoformat(f"{_LEAP_YEAR}-{stamp[:2].decode()}-{stamp[2:].decode()}")
        if last:
            return stamps.in_nearest_year(moment, where, last)
        return stamps.in_first_year(moment, where, place.reading.year, place.modified or place.now)
    except (ValueError, OverflowError):
        return None


FORMAT = Format(
    "ray_glog",
    rb"[IWEF]" + _STAMP + _REST,
    (
        Lines(rb"[IWEF](" + _STAMP + rb")" + _REST, ray_core.MESSAGES),
        Lines(rb"[WEF](" + _STAMP + rb")", ray_core.unfamiliar_lines(level_at=0)),
    ),
    _time,
)
