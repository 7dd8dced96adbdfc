"""Moving the counters that depend on more than one log.

States may be provisional; counters are not. This runs as part of the fold, at marks, so a replay counts the same.
A loss waits SETTLE_SECONDS for another log to show that the exit was planned.
"""

from holter_core import measures
from holter_core.vocabulary import LOSS_REASONS, Reason, Role, State
from holter_streams import limits
from holter_streams.books import Books
from holter_streams.cluster import Cluster, Tracked
from holter_streams.merge import copies, head, observers, senders
from holter_streams.merge.exits import exit_of
from holter_streams.merge.ray_nodes import counts_as_loss
from holter_streams.merge.sessions import Sessions
from holter_streams.trackers.beats import Beats
from holter_streams.trackers.gaps import Gap
from holter_streams.trackers.nodes import ADDRESS
from holter_streams.trackers.pulse import Pulse
from holter_streams.trackers.tally import Tally

_WAIT_FOR_AUTHORITY_SECONDS = 60.0
"""A worker's own log is counted only if no controller's has come by then."""
_MISSES_TO_TRUST_A_GUESS = 4
"""By then a controller with default settings has dropped the worker, so it was no long interval."""


def settle(cluster: Cluster, now: float, *, finished: bool) -> None:
    every_copy = list(cluster.tracked_streams())
    sessions = Sessions(cluster.books, copies.primaries(every_copy))
    deadline = limits.NEVER if finished else now - limits.SETTLE_SECONDS
    for log in every_copy:
        for pulse in log.stream.pulses():
            _settle_pulse(sessions, log, pulse)
    _settle_outages(cluster.books, sessions)
    _settle_nodes(cluster.books, sessions, now, deadline)
    counted = senders.books_of(every_copy)
    for log, beats in counted:
        replaced = senders.replaced_at(log, beats, counted)
        if log.stream.beats is None and not finished and now < cluster.since + _WAIT_FOR_AUTHORITY_SECONDS:
            continue
        if replaced is None or beats.unsettled:
            settle_gaps(cluster.books, beats, now, deadline)
        for outage in observers.outages(beats, replaced):
            _count_loss(beats.tally, observers.role_of(beats), outage)
    if any(log.stream.beats for log, beats in counted if beats.role is Role.FASTCHAT_WORKER):
        # A controller's log is read, so what workers' own logs make of their gaps is never needed.
        for log in every_copy:
            if log.stream.worker and (own := log.stream.worker.own_beats):
                own.ended, own.unsettled = [], 0
    cluster.settled_at = now


def settle_gaps(books: Books, beats: Beats, now: float, deadline: float) -> None:
    """Count each gap's misses, and its loss if that was noticed by `deadline`."""
    settled = len(beats.ended) - beats.unsettled
    waiting = []
    for gap in beats.gaps(settled):
        if senders.was_planned(books, beats, gap):
            if gap.end is not None and (member := beats.members.get(gap.member)):
                member.missed -= gap.misses
            continue
        in_doubt = gap.guessed and gap.end is None and gap.misses < _MISSES_TO_TRUST_A_GUESS and deadline < limits.NEVER
        if not in_doubt:
            _count_misses(beats.tally, beats.role, gap)
            if gap.lost_at is not None:
                gap.loss_noticed = now if gap.loss_noticed is None else gap.loss_noticed
                if gap.loss_noticed <= deadline or beats.role is Role.CUSTOM:
                    _count_loss(beats.tally, beats.role, gap)
        if gap.end is not None:
            waiting.append(gap)
    done = next(
        (index for index, gap in enumerate(waiting) if gap.lost_at is not None and not gap.loss_counted), len(waiting)
    )
    beats.ended[settled:], beats.unsettled = waiting, len(waiting) - done
    if (excess := min(len(beats.ended) - limits.INCIDENTS, len(beats.ended) - beats.unsettled)) > 0:
        del beats.ended[:excess]
        beats.tally.hit("incidents", excess)


def _count_misses(tally: Tally, role: Role, gap: Gap) -> None:
    if gap.misses > gap.misses_counted:
        tally.count(measures.MISSES, role, by=gap.misses - gap.misses_counted)
        gap.misses_counted = gap.misses


def _count_loss(tally: Tally, role: Role, gap: Gap) -> None:
    if gap.lost_at is not None and not gap.loss_counted:
        tally.count(measures.LOSSES, role, gap.reason)
        gap.loss_counted = True


def _settle_pulse(sessions: Sessions, log: Tracked, pulse: Pulse) -> None:
    run, tally = None, log.stream.tally
    if pulse.role is Role.RAY_GCS:
        # There is none if this copy mixes several logs, and the copy that has got further holds nothing of the GCS.
        run = next((run for run in reversed(sessions.runs) if run.log.stream.signature == log.stream.signature), None)
        ending = run.ending if run else None
    else:
        ending = head.autoscaler_ending(sessions, pulse)
    if log.source.caught_up and not log.stream.held:
        pulse.advance(min(log.clock, ending.time if ending else limits.NEVER))
    for gap in head.own_gaps(sessions, pulse, ending, unsettled=True):
        _count_misses(tally, pulse.role, gap)
        if run and gap is run.gap and gap.lost_at is not None:
            # One outage is one loss, whether its silence or the nodes' word came first.
            gap.loss_counted |= run.life.loss_counted
            run.life.loss_counted = True
        _count_loss(tally, pulse.role, gap)
    pulse.unsettled = 0
    if (excess := len(pulse.gaps) - limits.INCIDENTS) > 0:
        del pulse.gaps[:excess]
        tally.hit("incidents", excess)


def _settle_outages(books: Books, sessions: Sessions) -> None:
    for run in sessions.runs:
        lost_at = run.lost_at if run.told_by_others and not run.life.loss_counted else None
        if lost_at is not None and lost_at <= (run.replaced_at or lost_at):
            books.tally.count(measures.LOSSES, Role.RAY_GCS, head.loss_reason(run))
            run.life.loss_counted = True


def _settle_nodes(books: Books, sessions: Sessions, now: float, deadline: float) -> None:
    nodes = books.nodes
    for key, noticed in list(nodes.unsettled.items()):
        node = nodes.nodes[key]
        gone = None if node.loss_counted else exit_of(nodes, node, sessions.run_of(node))
        if gone and gone.state is State.LOST and counts_as_loss(nodes, key):
            nodes.unsettled[key] = noticed = now if noticed is None else noticed
            if noticed > deadline:
                continue
            address = key.removeprefix(ADDRESS)
            owners = [one for one in nodes.nodes.values() if one.address == address] if address != key else []
            if not any(owner.loss_counted for owner in owners):
                reason = gone.reason if gone.reason in LOSS_REASONS[Role.RAY_NODE] else Reason.UNKNOWN
                nodes.tally.count(measures.LOSSES, Role.RAY_NODE, reason)
            for counted in (node, *owners):
                counted.loss_counted = True
        del nodes.unsettled[key]
