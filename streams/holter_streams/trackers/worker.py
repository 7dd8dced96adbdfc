"""What a FastChat worker's own log says."""

from msgspec import Struct

from holter_core.snapshot import Evidence
from holter_streams.trackers.beats import Beats
from holter_streams.trackers.episodes import Episode, include

_RETRY_SECONDS = 30.0
"""A worker that cannot reach its controller says so every 5 or 10 s."""


class Worker(Struct, omit_defaults=True, gc=False):
    address: str | None = None
    named: bool = False
    """The address is the one that it registers under, not just the one that it listens on."""
    loading_since: float | None = None
    complaints: list[Episode] = []
    reached_at: float = 0
    own_beats: Beats | None = None
    """The beats that it says it sends. They stand in when no controller's log is read."""

    def complain(self, evidence: Evidence) -> None:
        include(self.complaints, Episode.of(evidence), _RETRY_SECONDS)

    def still_complains(self, episode: Episode, clock: float) -> bool:
        return self.reached_at <= episode.last and clock <= episode.last + _RETRY_SECONDS
