"""A stream's clock: its last stamp, plus the time that marks show has passed since.

A stamp far from the last one is believed only if the next line agrees. Even then it may be a step of the writer's
clock and not time passing: any jump back is, and so is one forward that the marks contradict or that spans a month.
"""

from holter_core import measures
from holter_streams import stamps
from holter_streams.log import Place
from holter_streams.stream import Stream

BACK_SECONDS = 60.0
LEAP_SECONDS = 3000.0
"""Under an hour, so that a change to summer time is a leap."""
_MONTH = 30 * 86400.0
_ANY_ZONE = 2 * 86400.0
_LATER_LINES = 256


def believe(stream: Stream, place: Place, time: float, following: float | None) -> float | None:
    """The time to give an event whose stamp is unusual, or None to skip it. `following` is the next line's stamp."""
    last = stream.last
    absurd = not stamps.EARLIEST < time < stamps.LATEST
    if not last:
        stream.first, stream.holed = (0 if absurd else time), False
        return None if absurd else time
    if not last - BACK_SECONDS <= time <= last + LEAP_SECONDS:
        if following is not None:
            stray = abs(following - last) < abs(following - time)
        else:
            stray = time > last and 0 < place.modified < time - _ANY_ZONE
        if absurd or stray:
            place.books.tally.count(measures.CLOCK_STEPS)
            time = time if time < last and not absurd and not stream.is_tracked else last
        elif time < last or not _plausible(stream, time, place.now):
            if stream.is_tracked:
                place.books.tally.count(measures.CLOCK_STEPS)
            stream.step(time)
    if stream.holed:
        stream.excuse(time)
    return time


def note_line(stream: Stream, time: float) -> None:
    """A line that is no event. It takes effect with the next event or mark, so where chunks end cannot matter."""
    later = stream.later
    if not later or later[-1] != time:
        if stream.beats is None or len(later) >= _LATER_LINES:
            del later[-1:]
        later.append(time)


def witness(stream: Stream, time: float, *, restarted: bool = False) -> None:
    """An event at `time` is past some deadline: replay the lines since the last event, then the event's own."""
    if beats := stream.beats:
        heard = stream.last
        for line in stream.later:
            if heard < line < time:
                beats.sweep(heard, line, spoke=True)
                heard = line
        beats.sweep(heard, time, spoke=True, restarted=restarted)


def advance(stream: Stream, at: float, *, finished: bool) -> None:
    """A mark vouches that the stream was read to its end at `at`. After a finished log's last line, no time passes."""
    if (latest := line_time(stream, at)) > stream.last:
        if stream.holed:
            stream.excuse(latest)
        witness(stream, latest)
        stream.first, stream.last = stream.first or latest, latest
    stream.later = []
    stream.conclude_probe()
    if not stream.last:
        return
    now = stream.clock = stream.last + (0 if finished else max(0, at - stream.read_at))
    stream.lead = None if finished else now - at
    if stream.holed:
        stream.excuse(now)
    for beats in stream.sender_books():
        beats.sweep(stream.last, now, spoke=False)
    for tracker in (stream.scaling, stream.waits, stream.work):
        if tracker:
            tracker.expire(now)


def line_time(stream: Stream, at: float) -> float:
    """The time of the stream's last line, event or not, unless that one is not to be believed."""
    for time in reversed(stream.later):
        if stamps.EARLIEST < time < stamps.LATEST and (not stream.last or _plausible(stream, time, at)):
            return max(time, stream.last)
    return stream.last


def _plausible(stream: Stream, time: float, at: float) -> bool:
    if time <= stream.last + LEAP_SECONDS:
        return True
    return time <= stream.last + _MONTH and (stream.lead is None or time <= at + stream.lead + LEAP_SECONDS)
