"""Learning a heartbeat's interval from the times of its beats.

The usual gap is the wrong answer when a sender also beats around each request, or when two senders share a name.
What holds in every case is that a periodic beat has another one interval later.
"""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean, median

HISTORY = 24
_FEWEST_GAPS = 3
_GAPS_TO_RELEARN = 8
_GAPS_FOR_IRREGULAR = 6


def tolerance(interval: float) -> float:
    """Stamps are whole seconds, so one second either way is no change."""
    return max(1.0, interval / 20)


def learn(times: Sequence[float], usual: Sequence[float], known: float | None) -> float | None:
    """The interval that `times` show, or None if they don't tell, or give no cause to doubt the `known` one.

    `usual` holds the sender's common defaults, longest first.
    """
    gaps = [later - earlier for earlier, later in pairwise(times)]
    if known is not None:
        return _regular(gaps[-_GAPS_TO_RELEARN:]) if len(gaps) >= _GAPS_TO_RELEARN else None
    if usual and gaps and abs(gaps[-1] - usual[0]) <= 1:
        return usual[0]
    if len(gaps) < _FEWEST_GAPS:
        return None
    return _regular(gaps[-_FEWEST_GAPS - 1 :]) or (
        _periodic(times, gaps, usual) if len(gaps) >= _GAPS_FOR_IRREGULAR else None
    )


def _regular(gaps: Sequence[float]) -> float | None:
    middle = median(gaps)
    if min(gaps) < 1 or any(abs(gap - middle) > tolerance(middle) for gap in gaps):
        return None
    if len(set(gaps[::2])) == len(set(gaps[1::2])) == 1 and gaps[0] != gaps[1]:
        # Two senders, nearly half an interval apart; or, for so few gaps, one slow beat.
        return gaps[0] + gaps[1] if len(gaps) > _FEWEST_GAPS else None
    return float(round(fmean(gaps)))


def _periodic(times: Sequence[float], gaps: Sequence[float], usual: Sequence[float]) -> float | None:
    # Extra beats only shorten gaps, and missed ones are rare, so the interval is no shorter than most gaps.
    floor = sorted(gaps)[len(gaps) * 2 // 3] - 1
    spans = {
        float(round(times[index + count] - times[index])) for count in (1, 2, 3) for index in range(len(times) - count)
    }
    scores = {span: _followed(times, span) for span in (*sorted(usual), *sorted(spans)) if span >= max(floor, 1)}
    best = max(scores.values(), default=0)
    if best < 0.5:
        return None
    good = [span for span, score in scores.items() if score >= 0.8 * best]
    # A default wins over chance, unless the beats simply come at a shorter, regular interval.
    shortest = min(good)
    return shortest if sum(gap == shortest for gap in gaps) >= 0.6 * len(gaps) else good[0]


def _followed(times: Sequence[float], span: float) -> float:
    """The share of beats that have another one `span` later."""
    starts = [time for time in times if time + span - 1 <= times[-1]]
    if len(starts) < _FEWEST_GAPS:
        return 0
    return sum(
        times[min(bisect_left(times, time + span - 1), len(times) - 1)] <= time + span + 1 for time in starts
    ) / len(starts)
