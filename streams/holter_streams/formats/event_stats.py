"""The event-loop figures that Ray's processes dump every minute. They are cumulative since the process started."""

import re
from collections.abc import Iterator

from holter_core import measures
from holter_core.snapshot import Sample
from holter_streams.formats.base import Messages
from holter_streams.log import Log, word
from holter_streams.stream import Page

REACH = 400
PAGE = "loop "
DUMP_PAGE = "dump"
Figures = tuple[float, float, float]
"""Mean and max queueing time, and mean execution time, in seconds."""

_GAP = rb"(?:\s|\[state-dump\])*"
_VALUE = rb"(-?[\d.]{1,24}|-?nan|-?inf) ?([num]?s)"
_FIGURES = re.compile(
    _GAP.join(
        (
            b"",
            rb"Global stats: \d+ total \([^)]*\)",
            rb"Queueing time: mean = %b, max = %b, min = [^,]*, total = \S+(?: [num]?s)?" % (_VALUE, _VALUE),
            rb"Execution time: +mean = %b" % _VALUE,
        )
    )
)
_IN_DUMP = re.compile(rb": (?:Main service |([a-z_]{1,60}) )?Event stats:")
_UNITS = {b"s": 1, b"ms": 1e-3, b"us": 1e-6, b"ns": 1e-9}
_UNSET_SECONDS = 9e9
"""Ray prints the largest int64 of nanoseconds for a figure that was never set."""

MESSAGES = Messages()


def parse(text: bytes) -> Figures | None:
    """None if the loop has run nothing yet, which Ray prints as `-nan`."""
    if (found := _FIGURES.match(text)) is None:
        return None
    try:
        mean, most, execution = (float(found[at]) * _UNITS[found[at + 1]] for at in (1, 3, 5))
    except ValueError:
        return None
    if not all(abs(value) < _UNSET_SECONDS for value in (mean, most, execution)):
        return None
    return round(abs(mean), 9), round(max(0.0, most), 9), round(abs(execution), 9)


def samples(component: str, loop: str, figures: Figures) -> Iterator[Sample]:
    yield Sample(measures.LOOP_QUEUEING, (component, loop, "mean"), figures[0])
    yield Sample(measures.LOOP_QUEUEING, (component, loop, "max"), figures[1])
    yield Sample(measures.LOOP_EXECUTION, (component, loop), figures[2])


def gcs_samples(pages: dict[str, Page]) -> Iterator[Sample]:
    """The latest figures of each of the GCS's loops, from its last dump or from records that stood apart from it."""
    latest: dict[str, Figures] = {}
    for name, page in sorted(pages.items(), key=lambda entry: (entry[1].time, entry[0])):
        told = [(name.removeprefix(PAGE), page.text)] if name.startswith(PAGE) else []
        for found in _IN_DUMP.finditer(page.text) if name == DUMP_PAGE else ():
            told.append((word(found[1] or b"main"), page.text[found.end() : found.end() + REACH]))
        latest |= {loop.removesuffix("_io_context"): figures for loop, text in told if (figures := parse(text))}
    for loop, figures in latest.items():
        yield from samples("gcs", loop, figures)


def note_peak(log: Log, component: str, text: bytes) -> None:
    if log.time and (figures := parse(text)):
        log.books.peak(component, log.time, figures)


@MESSAGES.on(
    rb"Event stats:", rb"Main service Event stats:", rb"[a-z_]{12,51}+(?<=_io_context) Event stats:", reach=REACH
)
def _stats(log: Log, text: bytes) -> None:
    loop, _, figures = text.partition(b"Event stats:")
    if log.stream.gcs:
        log.keep_page(PAGE + word(loop) if loop.islower() else PAGE + "main", figures[:REACH])
    elif not loop and log.stream.component != "raylet":
        note_peak(log, "core_worker", figures)
