"""Forgetting what has long ended, so that the state of a running monitor levels off."""

from holter_streams import limits
from holter_streams.cluster import Cluster, Tracked
from holter_streams.merge import copies, feeds
from holter_streams.merge.exits import exit_of
from holter_streams.merge.sessions import Sessions
from holter_streams.trackers.nodes import ADDRESS, ALIAS, Node

_CROWDED = 0.9


def tidy(cluster: Cluster, now: float, expiry: float) -> None:
    tracked = list(cluster.tracked_streams())
    sessions = Sessions(cluster.books, copies.primaries(tracked))
    clock = feeds.span(cluster)[1] or 0
    # Old logs that were there at the start are kept as long as new ones, by the wall clock.
    aged = now - cluster.since > limits.RETENTION_SECONDS
    if aged:
        for log in tracked:
            log.stream.forget(log.clock - limits.RETENTION_SECONDS)
        before = clock - limits.RETENTION_SECONDS
        books = cluster.books
        books.goodbyes = {
            name: said for name, said in books.goodbyes.items() if said[-1].time >= before - limits.RETENTION_SECONDS
        }
        books.gcs_crashes = [episode for episode in books.gcs_crashes if episode.last >= before]
    gone = _forget_nodes(cluster, sessions, clock - limits.RETENTION_SECONDS if aged else 0)
    _forget_feeds(cluster, tracked, gone, now, expiry)
    cluster.tidied_at = now


def _forget_nodes(cluster: Cluster, sessions: Sessions, before: float) -> set[str]:
    """Return the nodes that have gone."""
    nodes, went = cluster.books.nodes, {}
    for key, node in nodes.nodes.items():
        run = sessions.run_of(node)
        if gone := node.facts and exit_of(nodes, node, run):
            went[key] = max(gone.time, node.last)
        elif run and run.ending:
            went[key] = run.ending.time
        elif (run is None or key.startswith((ADDRESS, ALIAS))) and _latest(node) < before:
            went[key] = _latest(node)
        if before:
            _forget_episodes(node, before)
    oldest = sorted((time, key) for key, time in went.items() if key not in nodes.unsettled)
    excess = max(0, len(nodes.nodes) - int(limits.MEMBERS * _CROWDED))
    nodes.drop({key for index, (time, key) in enumerate(oldest) if time < before or index < excess})
    return set(went)


def _latest(node: Node) -> float:
    episodes = node.unreachable + node.complaints + node.out_of_memory
    return max([node.last, *(fact.evidence.time for fact in node.facts), *(episode.last for episode in episodes)])


def _forget_episodes(node: Node, before: float) -> None:
    node.misses = [miss for miss in node.misses if miss.evidence.time >= before - limits.DEPARTED_SECONDS]
    node.lags = [lag for lag in node.lags if lag.time >= before]
    for episodes in (node.unreachable, node.complaints, node.out_of_memory):
        episodes[:] = [episode for episode in episodes if episode.last >= before]


def _forget_feeds(cluster: Cluster, tracked: list[Tracked], gone: set[str], now: float, expiry: float) -> None:
    doomed = [key for key in cluster.tracked if now - (cluster.sources[key].gone_at or now) > limits.RETENTION_SECONDS]
    for name, shipper in list(cluster.shippers.items()):
        ended = (
            shipper.status != "running" or (shipper.members and shipper.members.keys() <= gone) or not shipper.sources
        )
        brief = ended and not cluster.holds_authority(shipper)
        # While a head's shipper is away, its cluster must keep what it will need when that one returns.
        patience = limits.DEPARTED_SECONDS if brief else limits.RETENTION_SECONDS
        if now - shipper.heard > (min(patience, expiry) if brief else max(patience, expiry)):
            doomed += shipper.sources
            del cluster.shippers[name]
    for key in dict.fromkeys(doomed):
        source = cluster.sources[key]
        if key in cluster.tracked:
            # Its counts stay in the cluster's, so that no counter falls.
            kept = [one for one in tracked if one.source is not source]
            cluster.books.tally.add(copies.total(tracked).less(copies.total(kept)))
            tracked = kept
        cluster.drop_source(key)
    if doomed:
        origins = {shipper.origin for shipper in cluster.shippers.values()}
        aliases = cluster.books.nodes.aliases
        for alias in [alias for alias in aliases if alias.removeprefix(ALIAS).partition("\n")[0] not in origins]:
            del aliases[alias]
