"""FastChat's workers and the user's own members: those whose beats are logged."""

from collections import Counter

from holter_core import measures
from holter_core.snapshot import Blind, Evidence, Incident, Member, Sample
from holter_core.vocabulary import Kind, Reason, Role, State
from holter_streams import limits
from holter_streams.books import Books
from holter_streams.cluster import Tracked
from holter_streams.formats import fastchat_words
from holter_streams.formats.fastchat import local_name
from holter_streams.merge.rows import Rows, unobserve
from holter_streams.trackers.beats import Beats
from holter_streams.trackers.gaps import Gap
from holter_streams.trackers.sender import Sender


def books_of(tracked: list[Tracked]) -> list[tuple[Tracked, Beats]]:
    """The observers' books. Workers' own logs stand in only if no controller's is read."""
    found = [(one, one.stream.beats) for one in tracked if one.stream.beats]
    if all(beats.role is not Role.FASTCHAT_WORKER for _, beats in found):
        found += [
            (one, one.stream.worker.own_beats) for one in tracked if one.stream.worker and one.stream.worker.own_beats
        ]
    return found


def replaced_at(log: Tracked, beats: Beats, others: list[tuple[Tracked, Beats]]) -> float | None:
    """When the same observer began again in another log, as it does in a new pod."""
    if log.stream.beats is None:
        return None
    starts = (
        other.observer.first for one, other in others if one.stream.beats and other.observer.name == beats.observer.name
    )
    return min((start for start in starts if start > log.stream.last), default=None)


def goodbye(books: Books, beats: Beats, name: str, joined: float, until: float) -> Evidence | None:
    """The member's own word that it was stopping, since it last joined."""
    if not books.goodbyes:
        return None
    said = books.goodbyes.get(name, []) + books.goodbyes.get(local_name(beats.origin, name), [])
    return min((line for line in said if joined <= line.time <= until + 1), default=None)


def was_planned(books: Books, beats: Beats, gap: Gap) -> bool:
    return goodbye(books, beats, gap.member, gap.joined, gap.start) is not None


def add_senders(rows: Rows, tracked: list[Tracked]) -> None:
    merged: dict[tuple[Role, str], tuple[Member, float | None, Tracked, float]] = {}
    observers = books_of(tracked)
    newest = max((log.clock for log, _ in observers), default=0)
    for log, beats in observers:
        replaced = replaced_at(log, beats, observers)
        excused = _add_gaps(rows, log, beats, replaced)
        queues, clock = _queues(log, beats), log.clock if replaced is None else newest
        for name, sender in beats.members.items():
            member = _member(rows.cluster.books, beats, name, sender)
            member.missed -= excused.get(name, 0)
            if replaced is not None and member.state not in (State.LEFT, State.LOST):
                unobserve(member, Reason.REPLACED, replaced)
            entry = (member, queues.get(name), log, clock)
            if earlier := merged.get((beats.role, name)):
                older, entry = sorted((earlier, entry), key=lambda one: one[0].last_seen)
                _continue(rows, entry[0], older[0])
            merged[beats.role, name] = entry
    models: Counter[str] = Counter()
    for member, queue, log, clock in merged.values():
        live = member.state in (State.ALIVE, State.LATE)
        rows.add_member(member, log, clock)
        if not member.departed:
            for model in set(member.models):
                models[model] += live
        if live and queue is not None:
            rows.samples.append(Sample(measures.QUEUE_LENGTH, (member.id,), queue))
    rows.samples += [
        Sample(measures.MODEL_WORKERS, (model,), models[model]) for model in sorted(models)[: limits.SERIES]
    ]


def _queues(log: Tracked, beats: Beats) -> dict[str, float | None]:
    """Each worker's queue, from its registration or the latest dispatch since."""
    found = {name: sender.queue for name, sender in beats.members.items()}
    pages = [entry for entry in log.stream.pages.items() if entry[0].startswith(fastchat_words.QUEUE_PAGE)]
    for page_name, page in sorted(pages, key=lambda entry: (entry[1].time, entry[0])):
        for name, length in fastchat_words.queues(page_name, page.text):
            if name in found and page.time >= beats.members[name].joined:
                found[name] = length
    return found


def _member(books: Books, beats: Beats, name: str, sender: Sender) -> Member:
    member = Member(name, beats.role, sender.state, sender.first, sender.last_seen, sender.since, sender.reason)
    member.address = name if beats.role is Role.FASTCHAT_WORKER else None
    member.interval = sender.interval if sender.fixed or sender.learned else None
    member.heartbeats, member.missed, member.models = sender.beats, sender.missed, sender.models
    gap = sender.gap
    joined = sender.last_seen if beats.role is Role.CUSTOM else sender.joined
    if said := goodbye(books, beats, name, joined, gap.start if gap else limits.NEVER):
        member.state, member.reason, member.since = State.LEFT, Reason.SHUTDOWN, said.time
    elif gap:
        member.consecutive = gap.misses
    return member


def _continue(rows: Rows, member: Member, before: Member) -> None:
    """The same member, as an earlier observer saw it."""
    member.first_seen = min(member.first_seen, before.first_seen)
    member.heartbeats += before.heartbeats
    member.missed += before.missed
    member.models = member.models or before.models
    if before.state in (State.LATE, State.LOST):
        for incident in rows.incidents:
            if incident.member == member.id and incident.end is None and incident.start <= member.since:
                incident.end = member.since


def _add_gaps(rows: Rows, log: Tracked, beats: Beats, replaced: float | None) -> Counter[str]:
    """Add the incidents, and return the misses that goodbyes excuse."""
    excused: Counter[str] = Counter()
    incidents, since = [], log.clock - rows.window
    rows.window_misses[beats.role] += 0
    for gap in beats.gaps():
        if was_planned(rows.cluster.books, beats, gap) or (replaced is not None and gap.start >= replaced):
            excused[gap.member] += gap.misses
        else:
            incidents += gap.incidents(beats.role)
            rows.window_misses[beats.role] += gap.misses_after(since) if replaced is None else 0
    for name, episodes in log.stream.refusals.items():
        incidents += [
            Incident(Kind.REGISTRATION_FAILED, name, beats.role, one.start, one.last, one.reason, None, one.evidence)
            for one in episodes
        ]
    rows.add_incidents(incidents, log)
    rows.blind += [Blind(span.role, span.start, replaced if span.end is None else span.end) for span in beats.blind]
    return excused
