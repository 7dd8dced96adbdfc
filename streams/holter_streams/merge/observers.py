"""The FastChat controller as a member, and the writer of a user's log while it is silent."""

from holter_core.snapshot import Incident, Member
from holter_core.vocabulary import Kind, Reason, Role, State
from holter_streams.cluster import Tracked
from holter_streams.formats.fastchat import CONTROLLER
from holter_streams.merge.rows import Rows, unobserve
from holter_streams.merge.senders import replaced_at
from holter_streams.trackers.beats import Beats
from holter_streams.trackers.episodes import Episode, earliest, joined
from holter_streams.trackers.gaps import Gap

_WORST_FIRST = (State.LOST, State.LATE, State.ALIVE, State.LEFT)
_SKEW_SECONDS = 5.0
_COMPLAINTS_QUIET_SECONDS = 30.0


def role_of(beats: Beats) -> Role:
    return Role.FASTCHAT_CONTROLLER if beats.role is Role.FASTCHAT_WORKER else Role.CUSTOM


def outages(beats: Beats, replaced: float | None) -> list[Gap]:
    ongoing = beats.observer.outage
    return beats.observer.outages + ([ongoing] if ongoing and (replaced is None or ongoing.start < replaced) else [])


def add_observers(rows: Rows, tracked: list[Tracked], now: float) -> None:
    observers = [(one, one.stream.beats) for one in tracked if one.stream.beats]
    complaints = _Complaints(tracked)
    current: dict[tuple[Role, str], list[tuple[Member, Tracked]]] = {}
    for log, beats in observers:
        replaced, role, name = replaced_at(log, beats, observers), role_of(beats), beats.observer.name
        incidents = [_outage(gap, role, replaced) for gap in outages(beats, replaced)]
        incidents += [
            Incident(Kind.RESTARTED, name, role, one.time, one.time, None, None, [one])
            for one in beats.observer.restarts
        ]
        if role is Role.FASTCHAT_CONTROLLER:
            complaints.explain(incidents, beats)
        rows.add_incidents(incidents, log)
        if replaced is None and (role is Role.FASTCHAT_CONTROLLER or incidents):
            current.setdefault((role, name), []).append((_member(log, beats), log))
    unexplained = complaints.unexplained()
    if unexplained and (Role.FASTCHAT_CONTROLLER, CONTROLLER) not in current:
        first = unexplained[0][0].start
        member = Member(CONTROLLER, Role.FASTCHAT_CONTROLLER, State.ALIVE, first, first, first)
        unobserve(member, Reason.LOG_NOT_ARRIVING, first)
        _note_unreachable(member, unexplained[-1][0])
        rows.add_member(member, None, now)
    for entries in current.values():
        member, log = min(entries, key=lambda entry: _WORST_FIRST.index(entry[0].state))
        if unexplained and member.role is Role.FASTCHAT_CONTROLLER and member.state is State.ALIVE:
            _note_unreachable(member, unexplained[-1][0])
        rows.add_member(member, log, log.clock)
    for incident, witness in unexplained:
        rows.add_incidents([incident], witness)


def _member(log: Tracked, beats: Beats) -> Member:
    observer = beats.observer
    member = Member(observer.name, role_of(beats), State.ALIVE, observer.first, log.stream.last, observer.since)
    member.address = observer.address
    if observer.stopped:
        member.state, member.reason = State.LEFT, Reason.SHUTDOWN
    elif outage := observer.outage:
        member.state, member.reason = State.LATE if outage.lost_at is None else State.LOST, Reason.SILENT
    return member


def _outage(gap: Gap, role: Role, replaced: float | None) -> Incident:
    """However long it lasts, an outage is one incident."""
    end = replaced if gap.end is None else gap.end
    kind = Kind.LOST if gap.lost_at is not None and (end is None or gap.lost_at <= end) else Kind.LATE
    return Incident(kind, gap.member, role, gap.start, end, gap.reason, None, list(gap.evidence))


def _note_unreachable(member: Member, incident: Incident) -> None:
    """A controller that still logs is up: it is the worker that is cut off."""
    if incident.end is None and member.last_seen <= incident.start:
        member.state, member.reason, member.since = State.LATE, Reason.UNREACHABLE, incident.start


class _Complaints:
    """Workers that could not reach their controller."""

    def __init__(self, tracked: list[Tracked]) -> None:
        workers = [(one, one.stream.worker) for one in tracked if one.stream.worker and one.stream.worker.complaints]
        self.episodes = joined((one for _, worker in workers for one in worker.complaints), _COMPLAINTS_QUIET_SECONDS)
        self.witness = max((log for log, _ in workers), key=lambda log: log.stream.last, default=None)
        ongoing = (
            worker.complaints[-1].last
            for log, worker in workers
            if worker.still_complains(worker.complaints[-1], log.clock)
        )
        self.ongoing_at = max(ongoing, default=None)

    def explain(self, incidents: list[Incident], beats: Beats) -> None:
        """Those made during a known outage are its evidence, and those after a planned stop are nothing."""
        for incident in incidents:
            during = [one for one in self.episodes if _overlaps(one, incident.start, incident.end)]
            incident.evidence = earliest(incident.evidence + [line for one in during for line in one.evidence[:2]])
            self.episodes = [one for one in self.episodes if one not in during]
        for stop, start in beats.observer.stops:
            self.episodes = [
                one
                for one in self.episodes
                if not stop - _SKEW_SECONDS <= one.start <= (start or one.start) + _SKEW_SECONDS
            ]

    def unexplained(self) -> list[tuple[Incident, Tracked | None]]:
        found = []
        for one in self.episodes:
            still = self.ongoing_at is not None and one.start <= self.ongoing_at <= one.last
            incident = Incident(
                Kind.UNREACHABLE, CONTROLLER, Role.FASTCHAT_CONTROLLER, one.start, None if still else one.last
            )
            incident.reason, incident.evidence = Reason.UNREACHABLE, one.evidence
            found.append((incident, self.witness))
        return found


def _overlaps(episode: Episode, start: float, end: float | None) -> bool:
    return episode.last >= start - 2 * _SKEW_SECONDS and (end is None or episode.start <= end + _SKEW_SECONDS)
