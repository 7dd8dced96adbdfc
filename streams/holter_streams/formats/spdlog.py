"""Ray's C++ logs since 1.2: `[2025-03-04 10:00:00,120 W 88 131] (raylet) node_manager.cc:157: message`."""

from holter_streams.formats import ray_core
from holter_streams.formats.base import STAMP, Format, Lines

# Ranges and possessive repeats, because `\d`, `\w` and backtracking make the scan take twice as long.
_STAMP = rb"\[([0-9].{18}+[,.][0-9]++) "
_IDS = rb" [0-9]++ [0-9]++\] (?:\([0-9A-Z_a-z]++\) |)"
_FILE = rb"[!-9;-~]++:[0-9]++: ?+"
_UNFAMILIAR = ray_core.unfamiliar_lines(level_at=20)

FORMAT = Format(
    "ray_spdlog",
    rb"\[" + STAMP + rb"[,.]\d+ [A-Z] \d+ \d+\] ",
    (
        Lines(_STAMP + rb"[A-Z]" + _IDS + _FILE, ray_core.MESSAGES),
        Lines(_STAMP + rb"(?:[WECF] |I" + _IDS + ray_core.LIVENESS_FILE + rb")", _UNFAMILIAR),
        ray_core.DUMP_LINES,
    ),
)
