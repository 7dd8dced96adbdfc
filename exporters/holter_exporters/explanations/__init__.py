"""Joins what belongs together in a snapshot.

An explanation says what came before what, and where time went. It never says that one thing caused another,
since logs seldom show that. Each pass is a sort and a sweep, so that thousands of incidents cost milliseconds.
"""

from holter_core.snapshot import Snapshot
from holter_exporters.explanations import liveness, scaling
from holter_exporters.explanations.explanation import Explanation

__all__ = ["Explanation", "explain", "foremost"]


def explain(snapshot: Snapshot) -> list[Explanation]:
    found = [*liveness.explain(snapshot), *scaling.explain(snapshot)]
    return sorted(found, key=lambda one: (one.start, one.kind, one.text))


def foremost(explanations: list[Explanation], most: int) -> list[Explanation]:
    """The weightiest, still in time order. Each kind gets its turn, so that a thousand losses hide no slow launch."""
    taken: dict[str, int] = {}
    turns = []
    for one in sorted(explanations, key=lambda one: (-one.weight, -one.start)):
        taken[one.kind] = taken.get(one.kind, 0) + 1
        turns.append((taken[one.kind], one))
    return sorted((one for _, one in sorted(turns, key=lambda turn: turn[0])[:most]), key=lambda one: one.start)
