"""Ray's Python logs, `monitor.log` above all: `2025-03-04 10:00:00,120<TAB>INFO autoscaler.py:418 -- message`."""

import re

from holter_streams.formats import (
    autoscaler_routine,
    autoscaler_status,
    autoscaler_summaries,
    autoscaler_v1,
    autoscaler_v2,
    ray_words,
)
from holter_streams.formats.base import STAMP, TO_NEXT_RECORD, Format, Lines, only
from holter_streams.log import Log

_MESSAGES = autoscaler_v1.MESSAGES + autoscaler_v2.MESSAGES + ray_words.MESSAGES + autoscaler_summaries.MESSAGES
_STAMP = rb"([0-9].{18}+[,.][0-9]++)"
# KubeRay's autoscaler writes each record a second time, with ` - INFO - ` for a header.
_REST = rb"(?:[ \t]++[A-Z]{4,8}+ ++[!-~]++ --| - [A-Z]{4,8}+ -) *+"
_STATUS = rb"======== Autoscaler status: "
_CAPACITY_WORDS = re.compile(rb"(?i)launch|heartbeat|marked (?:as )?dead|lost contact|preempt|infeasible|node type")
_HARMLESS = re.compile(rb"is stuck in|cluster constraints|Failed to launch node")


def _warning(log: Log, text: bytes) -> None:
    if (
        log.stream.autoscaler
        and _CAPACITY_WORDS.search(text.partition(b" -- ")[2], 0, 200)
        and not _HARMLESS.search(text)
    ):
        log.unknown_wording()


FORMAT = Format(
    "ray_python",
    rb"(?:" + STAMP + rb"[,.]\d+" + _REST + rb"|" + _STATUS + rb")",
    (
        Lines(_STAMP + _REST, _MESSAGES),
        Lines(
            _STATUS + rb"(\d[^\n]{18}[.\d]*+) ?=*+",
            only(autoscaler_status.handle, TO_NEXT_RECORD, autoscaler_status.END),
        ),
        Lines(_STAMP + rb"[ \t]++(?:WARN|ERR|CRIT)", only(_warning)),
    ),
    routine=autoscaler_routine.run,
)
