"""Heartbeats and waits that users declare for their own logs.

Patterns are RE2, which runs in linear time, so no pattern can stall a stage. Rules travel in each record,
so the processor needs no configuration of its own.
"""

from functools import lru_cache
from typing import Annotated, Any

from msgspec import Meta, Struct

from holter_core.errors import HolterError

MAX_RULES = 32

Name = Annotated[str, Meta(min_length=1, max_length=64)]
Pattern = Annotated[str, Meta(min_length=1, max_length=1024)]
Seconds = Annotated[float, Meta(ge=0.01, le=30 * 86400)]


class HeartbeatRule(Struct, frozen=True, omit_defaults=True):
    """Lines that match `pattern` are beats of its `member` group, at its `time` group."""

    name: Name
    pattern: Pattern
    interval: Seconds
    grace: Seconds | None = None
    goodbye: Pattern | None = None
    time_format: Name | None = None
    files: Pattern = "*"
    """A glob for the unrotated file's name, or for its whole path if it has a slash."""

    def patterns(self) -> dict[str, str]:
        return {"pattern": self.pattern} | ({"goodbye": self.goodbye} if self.goodbye else {})


class WaitRule(Struct, frozen=True, omit_defaults=True):
    """A wait runs from a line that matches `start` to the `end` line with the same `key` group."""

    name: Name
    start: Pattern
    end: Pattern
    timeout: Seconds = 3600
    time_format: Name | None = None
    files: Pattern = "*"

    def patterns(self) -> dict[str, str]:
        return {"start": self.start, "end": self.end}


@lru_cache(maxsize=256)
def compile_pattern(pattern: str) -> Any:
    """Compile a user's pattern for searching bytes."""
    import re2  # Only those who declare patterns pay for loading it.

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern.encode(), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error.args[0]
        raise HolterError(
            f"the pattern {pattern!r} is not valid: {cause}. Patterns are RE2: no look-around or back-references"
        ) from error


def check_rule(rule: HeartbeatRule | WaitRule) -> None:
    """Raise unless each of the rule's patterns compiles and has the groups that the rule needs."""
    subject = "member" if isinstance(rule, HeartbeatRule) else "key"
    for setting, pattern in rule.patterns().items():
        for group in (subject, "time"):
            if group.encode() not in compile_pattern(pattern).groupindex:
                raise HolterError(f"rule {rule.name!r}: `{setting}` needs a group (?P<{group}>...)")
