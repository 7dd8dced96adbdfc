"""What an explanation holds."""

from typing import Literal, NamedTuple


class Explanation(NamedTuple):
    kind: Literal["burst", "loss", "observer_outage", "flapping", "demand_wait", "late_arrival", "launch_failures"]
    start: float
    end: float
    text: str
    """Holds no time of day, so that it reads the same in any zone."""
    members: tuple[str, ...] = ()
    weight: float = 1
    """Ranks it among others of its kind."""
