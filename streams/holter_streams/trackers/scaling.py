"""Everything that one autoscaler's log says about capacity."""

from msgspec import Struct, field

from holter_core.vocabulary import Reason
from holter_streams.trackers.launches import Launches
from holter_streams.trackers.roster import Roster
from holter_streams.trackers.scale_downs import ScaleDowns
from holter_streams.trackers.tally import Tally
from holter_streams.trackers.waits import Waits


class Scaling(Struct, omit_defaults=True, gc=False):
    authority: bool = False
    """This is the autoscaler's own log. A log that only repeats its summaries stands in when that is absent."""
    lists_demand: bool = False
    names_launches: bool = False
    demands: Waits = field(default_factory=Waits)
    launches: Launches = field(default_factory=Launches)
    roster: Roster = field(default_factory=Roster)
    downs: ScaleDowns = field(default_factory=ScaleDowns)
    tally: Tally = field(default_factory=Tally)
    undated: list[str] = []
    """Shapes complained of before the log gave any time."""
    complains_each_tick: bool = False
    size: float = 0
    iterated_at: float = 0
    unchanged: bool = False
    """Nothing has happened since the last listing, and one just like it would change nothing."""
    listed_at: float = 0
    failure: Reason = Reason.PROVIDER_ERROR
    """The cause that the provider last gave."""

    def take_authority(self) -> None:
        if not self.authority:
            self.authority = True
            self.launches, self.downs = Launches(), ScaleDowns()

    def expire(self, now: float) -> None:
        self.demands.expire(now)
        self.launches.expire(now)
        self.downs.expire(now)

    def shift(self, seconds: float) -> None:
        self.unchanged = False
        self.demands.shift(seconds)
        self.launches.shift(seconds)
        self.downs.shift(seconds)

    def forget(self, before: float) -> None:
        self.demands.forget(before)
        self.launches.forget(before)
        self.downs.forget(before)

    def tallies(self) -> list[Tally]:
        return [self.tally, self.demands.tally, self.launches.tally, self.downs.tally] if self.authority else []
