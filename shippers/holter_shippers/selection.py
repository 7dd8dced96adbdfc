"""Which of a folder's files are logs to send. Files that the user names are never judged here."""

import re

from holter_core.settings import Logs
from holter_shippers import names
from holter_shippers.folders import Listing
from holter_shippers.reader import open_reader

_RAY_PATH = re.compile(r"/session_(?:latest|\d{4}-\d\d-\d\d_[^/]*)(?:/|$)")
_RAY_MARKERS = ("gcs_server.out", "raylet.out", "raylet.err", "log_monitor.log", "dashboard_agent.log")
_RAY_CLUTTER = re.compile(r"sockets|runtime_resources|ray_spilled_objects.*|artifacts|metrics")
_RAY_USER_FOLDERS = ("serve", "train", "ray-data", "export_events", "jobs")
_RAY_USER_LOG = re.compile(r"(?:java-)?worker-|job-driver-|runtime_env_setup-")
_USER_LOG_ANYWHERE = re.compile(r"(?:java-)?worker-[0-9a-f]{32}|job-driver-")
_CLUTTER = re.compile(r"\..*|__pycache__|node_modules|site-packages")

_SNIFF_BYTES = 8192
_TIME = re.compile(rb"\d\d:\d\d:\d\d")
_CONTROLS = bytes(set(range(1, 32)) - set(b"\b\t\n\f\r\x1b"))


def is_ray_folder(path: str, listing: Listing) -> bool:
    return bool(_RAY_PATH.search(path)) or any(marker in listing.logs for marker in _RAY_MARKERS)


class Selection:
    def __init__(self, logs: Logs, state_folder: str | None) -> None:
        self._logs = logs
        self._state_folder = state_folder
        self._rule_globs = names.rule_globs(logs) - {"*"}

    def excludes(self, path: str) -> bool:
        return any(names.matches(path, glob) for glob in self._logs.exclude)

    def is_private(self, name: str, ray: bool) -> bool:
        return not self._logs.user_logs and bool((_RAY_USER_LOG if ray else _USER_LOG_ANYWHERE).match(name))

    def enters(self, path: str, ray: bool) -> bool:
        name = names.name_of(path)
        if ray and (_RAY_CLUTTER.fullmatch(name) or (name in _RAY_USER_FOLDERS and not self._logs.user_logs)):
            return False
        return not (_CLUTTER.fullmatch(name) or path == self._state_folder or self.excludes(path))

    def takes(self, path: str, file: str, ray: bool) -> bool | None:
        """Whether to send the log `path`, of which `file` is one file. None if that depends on what is yet to come."""
        name = names.name_of(path)
        if self.excludes(path):
            return False
        if any(names.matches(path, glob) for glob in self._rule_globs) or names.is_rewritten(path):
            return True
        if name.startswith(".") or self.is_private(name, ray):
            return False
        if name.endswith(names.LOG_ENDINGS):
            return _looks_like_log(file, by_name=True)
        # JSON is left alone: beside FastChat's logs, it holds its users' conversations.
        return (name.endswith(".txt") or "." not in name) and _looks_like_log(file, by_name=False)


def _looks_like_log(file: str, by_name: bool) -> bool | None:
    try:
        with open_reader(file) as reader:
            start = reader.read(0, _SNIFF_BYTES)
    except OSError:
        return by_name or None  # A log that cannot be read is reported, not passed over.
    dated = bool(_TIME.search(start))
    binary = start.startswith(b"\x7fELF") or len(start.translate(None, _CONTROLS)) < 0.95 * len(start)
    if (by_name and (dated or not binary)) or (dated and not binary):
        return True
    return False if len(start) == _SNIFF_BYTES else None
