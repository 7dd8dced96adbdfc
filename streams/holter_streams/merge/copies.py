"""One authority's log that was collected twice, as a file and as a container's output, counts once."""

from collections.abc import Iterable

from holter_streams.cluster import Tracked
from holter_streams.trackers.tally import Tally


def groups(tracked: Iterable[Tracked]) -> list[list[Tracked]]:
    by_signature: dict[str | int, list[Tracked]] = {}
    for index, one in enumerate(tracked):
        by_signature.setdefault(one.stream.signature or index, []).append(one)
    return list(by_signature.values())


def primaries(tracked: Iterable[Tracked]) -> list[Tracked]:
    """Of each set of copies, the one that has got furthest."""
    return [max(group, key=lambda one: one.stream.last) for group in groups(tracked)]


def tally_of(one: Tracked) -> Tally:
    total = Tally()
    for part in one.stream.tallies():
        total.add(part)
    return total


def total(tracked: Iterable[Tracked]) -> Tally:
    result = Tally()
    for group in groups(tracked):
        result.add(Tally.furthest(map(tally_of, group)))
    return result
