"""What raylets, and the workers and drivers beside them, log about their own node and about reaching others."""

import re

from holter_core.vocabulary import Reason
from holter_streams.formats import event_stats
from holter_streams.formats.base import Messages
from holter_streams.formats.ray_words import departure, node_id
from holter_streams.log import Log, word
from holter_streams.trackers.episodes import Episode, include
from holter_streams.trackers.nodes import ADDRESS, ALIAS, Told

_OWN_ADDRESS = re.compile(rb"(?:node_manager|at) address: \[?([\w.:-]+?)\]?:\d+[ ,]")
_WORKERS_RAYLET = re.compile(rb"(?:raylet |node_id=)([0-9a-f]{40,64})")
_DUMPED_ID = re.compile(rb"Node ID: ([0-9a-f]{40,64})")
_PEER = re.compile(rb"ipv4:([\d.]+):\d+")
_COUNT = re.compile(rb"(?:Killing )?(\d{1,6}) ")
_SUMMARY_NODE = re.compile(rb"\(ID: ([0-9a-f]{40,64})")

MESSAGES = Messages()
DUMP_LINES = Messages()
"""Lines of a state dump after its first. They have no header of their own."""


def _tell(log: Log, told: Told, reason: Reason) -> None:
    log.stream.component = log.stream.component or "raylet"
    log.books.nodes.tell(log.own_node(), told, reason, log.evidence())


@MESSAGES.on(rb"\[state-dump\] (?:NodeManager|Event stats):", reach=event_stats.REACH)
def _dump(log: Log, text: bytes) -> None:
    log.stream.component = "raylet"
    log.books.nodes.seen(log.own_node(), log.time)
    if log.line().startswith(b"{"):  # A JSON record holds the whole dump.
        _dumped_id(log, text)
        for part in text.split(b"Event stats:")[1:]:
            event_stats.note_peak(log, "raylet", part)
    elif text.startswith(b"[state-dump] Event"):
        _dumped_stats(log, text)


@DUMP_LINES.on(rb"Node ID: ")
def _dumped_id(log: Log, text: bytes) -> None:
    if (found := _DUMPED_ID.search(text)) and log.time:
        log.name_own_node(found[1].decode())


@DUMP_LINES.on(rb"Event stats:", reach=event_stats.REACH)
def _dumped_stats(log: Log, text: bytes) -> None:
    event_stats.note_peak(log, "raylet", text.partition(b"stats:")[2])


@MESSAGES.on(rb"Raylet of id, ", rb"Initializing NodeManager")
def _started(log: Log, text: bytes) -> None:
    log.stream.component = "raylet"
    if node := node_id(text):
        found = _OWN_ADDRESS.search(text)
        log.name_own_node(node, found and word(found[1]))


@MESSAGES.on(rb"Initializing worker at address")
def _worker_started(log: Log, text: bytes) -> None:
    log.stream.component = "core_worker"
    if raylet := _WORKERS_RAYLET.search(text):
        found = _OWN_ADDRESS.search(text)
        log.name_own_node(raylet[1].decode(), found and word(found[1]))


@MESSAGES.on(rb"Last heartbeat was sent ")
def _beat_was_late(log: Log, text: bytes) -> None:
    log.stream.component = log.stream.component or "raylet"
    log.books.nodes.node(log.own_node(), log.time).add_lag(log.evidence())
    log.books.nodes.seen(log.own_node(), log.time)


@MESSAGES.on(rb"Raylet received SIGTERM", rb"received SIGTERM\. Existing", rb"Raylet graceful shutdown triggered")
def _stopping(log: Log, text: bytes) -> None:
    cause = departure(text)
    if cause is Reason.PREEMPTED or b"UNEXPECTED_TERMINATION" in text:
        _tell(log, Told.FAULT, cause or Reason.UNKNOWN)
    else:
        _tell(log, Told.GOODBYE, cause or Reason.SHUTDOWN)


@MESSAGES.on(rb"Shutdown RPC has received")
def _told_to_stop(log: Log, text: bytes) -> None:
    _tell(log, Told.INTENT, Reason.DRAINED)


@MESSAGES.on(rb"Drain raylet RPC has received")
def _asked_to_drain(log: Log, text: bytes) -> None:
    _tell(log, Told.INTENT, departure(text) or Reason.DRAINED)


@MESSAGES.on(rb"The raylet exited immediately because")
def _agent_died(log: Log, text: bytes) -> None:
    _tell(log, Told.FAULT, Reason.AGENT_DIED)


@MESSAGES.on(
    rb"\[Timeout\] Exiting because this node manager",
    rb"Exiting because this node manager has mistakenly",
    rb"This node has bee[mn] marked as dead",
    rb"GCS consider(?:s|ed)? this node to be dead",
    rb"GCS returned an authentication error",
)
def _found_itself_dead(log: Log, text: bytes) -> None:
    _tell(log, Told.HEARSAY, Reason.TIMED_OUT if b"Exiting" in text else Reason.UNKNOWN)


@MESSAGES.on(rb"Killing (?:\d+ worker\(s\)|worker with task)")
def _killed_for_memory(log: Log, text: bytes) -> None:
    count = _COUNT.match(text)
    log.books.nodes.kill(log.own_node(), "raylet", int(count[1]) if count else 1, log.evidence())


@MESSAGES.on(rb"[1-9]\d{0,5} Workers \(tasks / actors\) killed due to memory pressure")
def _memory_kills_summed(log: Log, text: bytes) -> None:
    count, node = _COUNT.match(text), _SUMMARY_NODE.search(text)
    if count:
        log.books.nodes.kill(node[1].decode() if node else log.own_node(), "summary", int(count[1]), log.evidence())


@MESSAGES.on(
    rb"Connection (?:to the node was|is) broken[^\n]{0,40}[= ]0{40}",
    rb"GCS has been unavailable for more than",
    rb"Failed to connect to GCS (?:within|at address)",
    rb"Unable to reach GCS",
)
def _cannot_reach_gcs(log: Log, text: bytes) -> None:
    episode = Episode.of(log.evidence(), Reason.UNREACHABLE, final=text.startswith(b"Failed to connect to GCS within"))
    include(log.books.nodes.node(log.own_node(), log.time).complaints, episode)


@MESSAGES.on(
    rb"Error reporting (?:lease|task) backlog information",
    rb"(?:\[\d+\] )?Failed to get the gcs server address from raylet",
    rb"Failed to receive the GCS address",
)
def _cannot_reach_own_raylet(log: Log, text: bytes) -> None:
    node, peer = log.own_node(), _PEER.search(text)
    _unreachable(log, ADDRESS + word(peer[1]) if peer and node.startswith(ALIAS) else node, text)


@MESSAGES.on(rb"Raylet \S+ has been unavailable")
def _cannot_reach_raylet(log: Log, text: bytes) -> None:
    _unreachable(log, ADDRESS + word(text.split()[1]), text)


def _unreachable(log: Log, node: str, text: bytes) -> None:
    episode = Episode.of(log.evidence(), Reason.REFUSED if b"refused" in text else Reason.UNREACHABLE)
    include(log.books.nodes.node(node, log.time).unreachable, episode)
