"""Ray's C++ logs with RAY_BACKEND_LOG_JSON=1: `{"asctime":"...","levelname":"W","message":"...",...}`."""

from typing import Any

import orjson

from holter_streams.formats import ray_core
from holter_streams.formats.base import Format, Lines, only
from holter_streams.log import Log

_FRAME = {"asctime", "levelname", "message", "component", "filename", "lineno"}


def record(log: Log) -> dict[str, Any]:
    """The line at hand as a JSON object. If it is none, it is counted and the result is empty."""
    try:
        parsed = orjson.loads(log.line().decode(errors="replace"))
    except orjson.JSONDecodeError:
        parsed = None
    if isinstance(parsed, dict):
        return parsed
    log.place.unrecognised.note(log.books, log.place.path, "format", log.line())
    return {}


def text_of(fields: dict[str, Any], name: str) -> bytes:
    value = fields.get(name)
    return value.encode() if isinstance(value, str) else b""


def _handle(log: Log, _: bytes) -> None:
    fields = record(log)
    # As the text form has them: the message, then its fields.
    tail = "".join(
        f" {key}={value}" for key, value in fields.items() if key not in _FRAME and isinstance(value, str | int)
    )
    text = text_of(fields, "message") + tail.encode()
    if not ray_core.MESSAGES.dispatch(log, text):
        level = text_of(fields, "levelname")[:1]
        ray_core.unfamiliar(log, level, text_of(fields, "component"), text_of(fields, "filename"), text)


FORMAT = Format("ray_json", rb'\{"asctime": ?"', (Lines(rb'\{"asctime": ?"([^"\n]{19,29})"', only(_handle)),))
