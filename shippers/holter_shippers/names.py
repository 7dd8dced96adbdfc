"""What a file's name says: which log it is a rotation of, and how urgently that log is read."""

import os
import re
from collections.abc import Container
from enum import Enum
from fnmatch import fnmatchcase
from typing import NamedTuple

from holter_core.settings import Logs

LOG_ENDINGS = (".log", ".out", ".err")
OTHER_COMPRESSION = (".bz2", ".xz", ".zst", ".lz4", ".zip")

_TEXT_ENDINGS = (*LOG_ENDINGS, ".txt", ".json", ".jsonl")
_DATE = r"(?:19|20)\d\d-?[01]\d-?[0-3]\d(?:[-_T.]?\d+)*|\d{10}"
_SUFFIXED = re.compile(rf"(.+?)(?:\.(\d{{1,3}})|[-._]({_DATE})|\.(?:old|bak))")
_DATE_INSIDE = re.compile(rf"(.+?)[-._]({_DATE})(\.[a-z]+)")
_CORE_WORKER = re.compile(r"((?:python|java|cpp)-core-.+_\d+)\.(\d+)\.log")

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_SESSION_LOGS = re.compile(r"/session_(?:latest|\d{4}-[^/]+)/logs/")
_WHOLE = re.compile(r"debug_state.*\.txt")
_AUTHORITY = re.compile(r"gcs_server|monitor|controller|event_(?:GCS|AUTOSCALER)")
_WITNESS = re.compile(r"raylet|model_worker|event_RAYLET")
_BACKGROUND = re.compile(
    r"(?:python|java|cpp)-core-|dashboard|debug_state|log_monitor|runtime_env|ray_client_server|ray_process_exit"
    r"|plasma_store|agent-\d|event_CORE_WORKER|job-driver-|(?:io-|java-)?worker-[0-9a-f]{32}|gradio_web_server"
)


class Rotation(NamedTuple):
    base: str
    """The name that the file had while it was written."""
    date: str = ""
    number: int = -1
    """Higher is older. -1 for a file that has no number."""


class Pace(Enum):
    AUTHORITY = "Its lines or its silence may be a verdict."
    WITNESS = "It may tell, within seconds, that an exit was planned."
    BACKGROUND = "It only adds evidence."


def rotation(name: str, neighbours: Container[str]) -> Rotation:
    """`worker.1` and `app-2025-01-01.log` are logs of their own, unless `worker` or `app.log` is a neighbour."""
    plain = name.removesuffix(".gz")
    if found := _CORE_WORKER.fullmatch(plain):
        return Rotation(found[1] + ".log", number=int(found[2]))
    if (found := _SUFFIXED.fullmatch(plain)) and (found[1].endswith(_TEXT_ENDINGS) or found[1] in neighbours):
        return Rotation(found[1], date=found[3]) if found[3] else Rotation(found[1], number=int(found[2] or 0))
    if (found := _DATE_INSIDE.fullmatch(plain)) and found[1] + found[3] in neighbours:
        return Rotation(found[1] + found[3], date=found[2])
    return Rotation(plain)


def label(path: str) -> str:
    """A path as valid text, whatever bytes the file system holds, and safe to print."""
    text = os.fsencode(path).decode(errors="backslashreplace")
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def matches(path: str, glob: str) -> bool:
    return fnmatchcase(path if "/" in glob else name_of(path), glob)


def is_rewritten(path: str) -> bool:
    return bool(_WHOLE.fullmatch(name_of(path)))


def is_known_authority(path: str) -> bool:
    return bool(_AUTHORITY.match(name_of(path)))


def rule_globs(logs: Logs) -> set[str]:
    return {rule.files for rule in logs.heartbeats} | {rule.files for rule in logs.waits}


def pace(path: str, logs: Logs) -> Pace:
    """Formats are told from content, so a log of an unknown name may be an authority, unless Ray chose the name."""
    globs = {glob for glob in rule_globs(logs) if matches(path, glob)}
    if is_known_authority(path) or globs - {"*"}:
        return Pace.AUTHORITY
    if _WITNESS.match(name_of(path)):
        return Pace.WITNESS
    if _BACKGROUND.match(name_of(path)) or (not globs and _SESSION_LOGS.search(path)):
        return Pace.BACKGROUND
    return Pace.AUTHORITY
