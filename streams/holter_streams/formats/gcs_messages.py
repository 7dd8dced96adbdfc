"""What the GCS logs about nodes, actors and itself."""

import re

from holter_core import measures
from holter_core.vocabulary import Reason
from holter_streams import limits
from holter_streams.formats import event_stats
from holter_streams.formats.base import ODD, TO_NEXT_RECORD, Messages, end_of_block
from holter_streams.formats.ray_words import address, departure, node_id
from holter_streams.log import Log
from holter_streams.trackers.nodes import Miss, Told

_CHECK = re.compile(rb"remaining checks (-?\d{1,6}), status (\d+)")
_DEATH = re.compile(rb"death reason = (\w+), death message = (.*?)(?: node_id=|$)", re.DOTALL)
_ACTOR = re.compile(rb"actor(?:_id=| id = )([0-9a-f]{8,64})")
_GROUP = re.compile(rb"\bid(?: =|:|,| is) ([0-9a-f]{8,64})")
_WORKER_NODE = re.compile(rb"node(?: id = |_id=)([0-9a-f]{40,64})")
_END_OF_DUMP = end_of_block(rb"(?!\[[^\n]*+(?<=Event stats:))" + ODD)
_DEADLINE_EXCEEDED = b"4"
_PLANNED_EXITS_KEPT = 64
_SHORTEST_LISTED_WAIT = 1.0

MESSAGES = Messages()


def _about_node(log: Log, text: bytes) -> str | None:
    log.gcs()
    if (node := node_id(text)) is None:
        log.unknown_wording()
    return node


def _tell(log: Log, node: str, told: Told, reason: Reason) -> None:
    log.books.nodes.tell(node, told, reason, log.evidence())
    if told in (Told.GOODBYE, Told.DRAINED):
        log.stream.planned_exits = [*log.stream.planned_exits[-_PLANNED_EXITS_KEPT:], node]


@MESSAGES.on(rb"Gcs Debug state:", rb"GcsNodeManager:", reach=TO_NEXT_RECORD, until=_END_OF_DUMP)
def _dump(log: Log, text: bytes) -> None:
    """The records of event-loop figures that follow are taken as part of the dump."""
    log.gcs(beat=True)
    log.keep_page(event_stats.DUMP_PAGE, text)


@MESSAGES.on(rb"GCS storage type", rb"GcsServer server started")
def _started(log: Log, text: bytes) -> None:
    if log.stream.gcs is None:
        log.gcs()
    assert log.stream.gcs
    log.stream.gcs.start(log.evidence())
    log.gcs()


@MESSAGES.on(rb"GCS server received SIGTERM")
def _stopping(log: Log, text: bytes) -> None:
    log.gcs().stop(log.evidence())


@MESSAGES.on(rb"Autoscaler V2 enabled: ")
def _autoscaler_version(log: Log, text: bytes) -> None:
    log.gcs()
    log.stream.autoscaler_v2 = b": 1" in text


@MESSAGES.on(rb"Registering node info", rb"Registering new node")
def _joined(log: Log, text: bytes) -> None:
    if node := _about_node(log, text):
        log.books.nodes.join(node, log.time, address(text))


@MESSAGES.on(rb"Health check failed for node")
def _check_failed(log: Log, text: bytes) -> None:
    if node := _about_node(log, text):
        check = _CHECK.search(text)
        if b"refused" in text:
            reason = Reason.REFUSED
        elif (check and check[2] == _DEADLINE_EXCEEDED) or b"timeout" in text or b"timed out" in text:
            reason = Reason.TIMED_OUT
        else:
            reason = Reason.UNREACHABLE
        log.books.nodes.miss(node, Miss(log.evidence(), int(check[1]) if check else -1, reason))


@MESSAGES.on(rb"Node (?:\w+ )?is dead because")
def _declared_dead(log: Log, text: bytes) -> None:
    if node := _about_node(log, text):
        _tell(log, node, Told.VERDICT, Reason.UNKNOWN)


@MESSAGES.on(rb"Node timed out: ")
def _timed_out(log: Log, text: bytes) -> None:
    if node := _about_node(log, text):
        _tell(log, node, Told.VERDICT, Reason.TIMED_OUT)


@MESSAGES.on(rb"Client timed out: ")
def _timed_out_before_there_was_a_gcs(log: Log, text: bytes) -> None:
    if node := node_id(text):
        log.books.nodes.judged = True
        _tell(log, node, Told.VERDICT, Reason.TIMED_OUT)


@MESSAGES.on(rb"Draining node info", rb"DrainNode\(\) for node")
def _drained(log: Log, text: bytes) -> None:
    if node := _about_node(log, text):
        # Before Ray gave death reasons, a node that is shut down asks to be drained too.
        _tell(log, node, Told.DRAINED, Reason.SHUTDOWN if text.startswith(b"Draining") else Reason.DRAINED)


@MESSAGES.on(rb"HandleDrainNode")
def _asked_to_drain(log: Log, text: bytes) -> None:
    log.gcs()
    if node := node_id(text):
        _tell(log, node, Told.INTENT, departure(text) or Reason.DRAINED)


@MESSAGES.on(rb"Removing node", rb", death reason = ")
def _removed(log: Log, text: bytes) -> None:
    if (node := _about_node(log, text)) is None:
        return
    log.books.nodes.locate(node, log.time, address(text))
    death = _DEATH.search(text)
    kind, cause = (death[1], departure(death[0])) if death else (b"UNSPECIFIED", None)
    if kind == b"UNEXPECTED_TERMINATION" or cause is Reason.PREEMPTED:
        _tell(log, node, Told.VERDICT, cause if cause in (Reason.PREEMPTED, Reason.AGENT_DIED) else Reason.UNKNOWN)
    elif kind == b"EXPECTED_TERMINATION" and b"autoscaler" not in text:
        _tell(log, node, Told.GOODBYE, Reason.SHUTDOWN)
    elif kind in (b"EXPECTED_TERMINATION", b"AUTOSCALER_DRAIN_IDLE"):
        _tell(log, node, Told.DRAINED, cause or Reason.DRAINED)
    else:
        _tell(log, node, Told.REMOVED, Reason.UNKNOWN)
        if kind != b"UNSPECIFIED":
            log.unknown_wording()


@MESSAGES.on(rb"Reporting worker exit")
def _worker_exited(log: Log, text: bytes) -> None:
    log.gcs()
    if b"exit_type = NODE_OUT_OF_MEMORY" in text and (found := _WORKER_NODE.search(text)):
        log.books.nodes.kill(found[1].decode(), "gcs", 1, log.evidence())


def _key(log: Log, pattern: re.Pattern[bytes], text: bytes) -> str | None:
    log.gcs()
    found = pattern.search(text)
    return found[1].decode() if found else None


@MESSAGES.on(rb"Registering actor")
def _actor_registered(log: Log, text: bytes) -> None:
    if actor := _key(log, _ACTOR, text):
        log.work().begin(actor, f"actor {actor}", "actor", log.time, limits.LONGEST_WAIT_SECONDS)


@MESSAGES.on(rb"Actor created successfully")
def _actor_created(log: Log, text: bytes) -> None:
    if actor := _key(log, _ACTOR, text):
        log.work().clear(actor, log.time, measures.ACTOR_START, _SHORTEST_LISTED_WAIT)


@MESSAGES.on(rb"Destroying actor", rb"Failed to register actor")
def _actor_given_up(log: Log, text: bytes) -> None:
    if actor := _key(log, _ACTOR, text):
        log.work().abandon(actor, log.time, _SHORTEST_LISTED_WAIT)
    if text.startswith(b"Failed"):
        log.stream.tally.count(measures.REGISTRATION_FAILURES, "actor")


@MESSAGES.on(rb"Actor (?:\w+ )?is failed on worker")
def _actor_failed(log: Log, text: bytes) -> None:
    actor = _key(log, _ACTOR, text)
    node = text.partition(b" at node ")[2].partition(b",")[0].decode(errors="replace")
    if b"need_reschedule = 1" in text and node not in log.stream.planned_exits:
        log.stream.tally.count(measures.ACTOR_FAILURES)
    if actor and (b"remaining_restarts = 0" in text or b"need_reschedule = 0" in text):
        log.work().abandon(actor, log.time, _SHORTEST_LISTED_WAIT)


@MESSAGES.on(rb"Registering placement group")
def _group_registered(log: Log, text: bytes) -> None:
    if group := _key(log, _GROUP, text):
        log.work().begin(group, f"placement group {group}", "placement_group", log.time, limits.LONGEST_WAIT_SECONDS)


@MESSAGES.on(rb"Successfully created placement group")
def _group_created(log: Log, text: bytes) -> None:
    if group := _key(log, _GROUP, text):
        log.work().clear(group, log.time, measures.GROUP_START, _SHORTEST_LISTED_WAIT)


@MESSAGES.on(rb"Placement group of an id, ")
def _group_removed(log: Log, text: bytes) -> None:
    if group := _key(log, _GROUP, text):
        log.work().abandon(group, log.time, _SHORTEST_LISTED_WAIT)
