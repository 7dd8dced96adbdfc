"""The messages of Ray's C++ processes, under whichever header they come, and what to do with one that is unknown."""

import re

from holter_core.vocabulary import Reason
from holter_streams.formats import event_stats, gcs_messages, ray_words, raylet_messages
from holter_streams.formats.base import Lines, Messages, only
from holter_streams.log import Log
from holter_streams.trackers.nodes import Told

MESSAGES = gcs_messages.MESSAGES + raylet_messages.MESSAGES + ray_words.MESSAGES + event_stats.MESSAGES
DUMP_LINES = Lines(rb"\[state-dump\] ", raylet_messages.DUMP_LINES)
LIVENESS_FILE = rb"gcs_(?:node|health_check|heartbeat)_manager\.cc"
"""Whatever these files log is about nodes' lives, at any level."""

_LIVENESS_FILE = re.compile(LIVENESS_FILE)
_LIVENESS_WORDS = re.compile(
    rb"node(?<!\wnode)s? .{0,80}\b(?:dead|died|lost|unhealthy|unreachable|unresponsive)\b"
    rb"|heart ?beat|health.?check|preempt"
)
_HARMLESS = re.compile(
    rb"Finished |HandleUnregisterNode|Raylet (?:\w+ )?is drained|Node \w+ is already removed|Skip setting node"
    rb"|GcsHeartbeatManager start|GCS node ID initialized|Getting all node info|Node\S* change state to DEAD"
    rb"|Ignoring resource usage|Task attempt|Task failed|Worker failure cause|Failed to (?:kill|look up) actor"
    rb"|Registered |Node is marked as dead by GCS as it's already shutting down"
)
_FATAL_SIGNAL = re.compile(rb"\*\*\* SIG(?:SEGV|ABRT|BUS|ILL|FPE) received")
_RAYLET_FILE = re.compile(
    rb"(?:node_manager|raylet|worker_pool|agent_manager|object_manager|local_\w+_manager|cluster_\w+_manager"
    rb"|(?:pull|push)_manager|lineage_cache|scheduling_\w+|task_dependency_manager|dlmalloc|store)\.(?:cc|h)"
)
_GCS_FILE = re.compile(rb"gcs_(?:server|server_main|init_data|\w+_manager|\w+_scheduler)\.cc")
_LEVEL = re.compile(rb"[A-Z]")
_PARTS = re.compile(rb"\] (?:\((\w+)\) )?(\S+?):\d+[:\]] ?(.*)|\d (\S+?):\d+\] ?(.*)")


def unfamiliar(log: Log, level: bytes, component: bytes, file: bytes, text: bytes) -> None:
    """A record that no message matched. It may be a crash, or a new wording of something that matters."""
    if level in (b"C", b"F") or _FATAL_SIGNAL.match(text):
        _crashed(log, component, file)
    elif not _HARMLESS.match(text) and (
        _LIVENESS_FILE.match(file) or (level in (b"W", b"E") and _LIVENESS_WORDS.search(text[:300].lower()))
    ):
        log.unknown_wording()


def _crashed(log: Log, component: bytes, file: bytes) -> None:
    who = component.decode() or log.stream.component
    if who in ("gcs", "gcs_server") or (not who and _GCS_FILE.match(file)):
        if log.stream.gcs:
            log.stream.gcs.crash(log.evidence())
        else:
            # The `.err` file repeats this, and has no pulse: it must not pass for another GCS.
            log.books.gcs_crashed(log.evidence())
    elif who == "raylet" or (not who and _RAYLET_FILE.match(file)):
        log.books.nodes.tell(log.own_node(), Told.FAULT, Reason.CRASHED, log.evidence())


def unfamiliar_lines(level_at: int) -> Messages:
    """Handles whole text records whose level letter is the first capital from byte `level_at` on."""

    def handle(log: Log, text: bytes) -> None:
        line = log.line()[:2048]
        level, parts = _LEVEL.search(line, level_at), _PARTS.search(line)
        if level and parts:
            unfamiliar(log, level[0], parts[1] or b"", parts[2] or parts[4], parts[3] or parts[5] or b"")

    return only(handle)
