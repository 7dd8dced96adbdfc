"""The user's own heartbeats and waits, matched line by line with their RE2 patterns."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from holter_core.errors import HolterError
from holter_core.records import Reading
from holter_core.rules import HeartbeatRule, WaitRule, check_rule, compile_pattern
from holter_core.vocabulary import Role
from holter_streams import clock, stamps
from holter_streams.log import Log, word
from holter_streams.trackers.beats import Beats
from holter_streams.trackers.observer import Observer

Rule = HeartbeatRule | WaitRule

_EPOCH = re.compile(r"\d{9,13}(?:\.\d+)?")
_MILLISECONDS_FROM = 1e11
_LEAP_YEAR = "2000 "


def usable(reading: Reading) -> Iterator[Rule]:
    """A shipper refuses a broken rule, so one arrives only in a damaged record."""
    rules: list[Rule] = [*reading.heartbeats, *reading.waits]
    for rule in rules:
        try:
            check_rule(rule)
        except HolterError:
            continue
        yield rule


def match(rule: Rule, line: bytes) -> tuple[str, Any] | None:
    """Which of the rule's patterns the line matches, and the match."""
    for setting, pattern in reversed(rule.patterns().items()):
        if found := compile_pattern(pattern).search(line):
            return setting, found
    return None


def handle(log: Log, rule: Rule, setting: str, found: Any) -> bool:
    """Apply a matched line. Return False if its time cannot be read."""
    stream, groups = log.stream, found.groupdict()
    time = _time(log, word(groups[b"time"] or b""), rule.time_format)
    if time is None or (time := clock.believe(stream, log.place, time, None)) is None:
        return False
    clock.witness(stream, time)
    stream.last = log.time = time
    if isinstance(rule, HeartbeatRule):
        _heartbeat(log, rule, setting, word(groups[b"member"] or b"") or rule.name)
    elif setting == "start":
        key = word(groups[b"key"] or b"")
        wait = log.waits().begin(key, f"{rule.name} {key}", "custom", time, rule.timeout)
        wait.expires = wait.start + rule.timeout
    else:
        log.waits().clear(word(groups[b"key"] or b""), time)
    return True


def _heartbeat(log: Log, rule: HeartbeatRule, setting: str, member: str) -> None:
    stream = log.stream
    if stream.beats is None:
        log.sign(Role.CUSTOM)
        stream.signature += f" {rule.name}"
        stream.beats = Beats(Role.CUSTOM, log.place.origin, Observer(rule.name, log.time, log.time))
    stream.beats.declare(rule.interval, rule.grace)
    if setting == "goodbye":
        log.books.goodbye(member, log.evidence())
    else:
        stream.beats.beat(member, log.evidence())


def _time(log: Log, text: str, layout: str | None) -> float | None:
    place, last = log.place, log.stream.last
    where = stamps.zone(place.reading.zone)
    try:
        if layout is None and _EPOCH.fullmatch(text):
            return float(text) / (1000 if float(text) > _MILLISECONDS_FROM else 1)
        if layout is None:
            moment = datetime.fromisoformat(text)
        elif "%Y" in layout or "%y" in layout:
            moment = datetime.strptime(text, layout)
        else:
            moment = datetime.strptime(_LEAP_YEAR + text, "%Y " + layout)
            if last:
                return stamps.in_nearest_year(moment, moment.tzinfo or where, last)
            return stamps.in_first_year(moment, moment.tzinfo or where, place.reading.year, place.modified or place.now)
        return moment.timestamp() if moment.tzinfo else stamps.local(moment, where, last)
    except (ValueError, OverflowError, re.error):
        return None
