"""Ray's `events/event_*.log`: one JSON object a line, and the only absolute times that Ray writes."""

from holter_core.vocabulary import Reason
from holter_streams.formats import autoscaler_summaries, ray_json, ray_words
from holter_streams.formats.base import Format, Lines, only
from holter_streams.log import Log
from holter_streams.trackers.nodes import Told

_MESSAGES = ray_words.MESSAGES + autoscaler_summaries.MESSAGES
_OPENING = rb'\{"(?:custom_fields|event_id|time_stamp)":'


def _handle(log: Log, _: bytes) -> None:
    fields = ray_json.record(log)
    label, text, custom = fields.get("label"), ray_json.text_of(fields, "message"), fields.get("custom_fields")
    node = ray_words.node_id(ray_json.text_of(custom, "node_id")) if isinstance(custom, dict) else None
    nodes, evidence = log.books.nodes, log.evidence(text)
    found_dead = b"marked as dead" in text
    if label == "Out of Memory" and node:
        # Its time is to the second, so several kills may look like one: another log's count is better.
        nodes.kill(node, "event", 1, evidence)
    elif label in ("RAYLET_MARKED_DEAD", "RAY_FATAL_CHECK_FAILED") and node and found_dead:
        nodes.tell(node, Told.HEARSAY, Reason.TIMED_OUT, evidence)
    elif label == "RAY_FATAL_CHECK_FAILED" and fields.get("source_type") == "RAYLET" and node:
        nodes.tell(node, Told.FAULT, Reason.CRASHED, evidence)
    elif label == "RAY_FATAL_CHECK_FAILED" and fields.get("source_type") == "GCS":
        log.books.gcs_crashed(evidence)
    elif not _MESSAGES.dispatch(log, text) and label == "RAY_NODE_REMOVED":
        log.unknown_wording()


def _undated(log: Log, _: bytes) -> None:
    log.place.unrecognised.note(log.books, log.place.path, "format", log.line())


FORMAT = Format(
    "ray_events",
    _OPENING,
    (
        Lines(_OPENING + rb'[^\n]*"timestamp": ?"?(\d{1,12}(?:\.\d{1,9})?)', only(_handle)),
        Lines(_OPENING, only(_undated)),
    ),
    lambda log, stamp: float(stamp),
)
