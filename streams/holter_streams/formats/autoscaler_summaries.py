"""The autoscaler's one-line summaries, which both its versions write, in its own log and in its event file."""

import re
from functools import lru_cache

from holter_core.vocabulary import Reason
from holter_streams.formats.base import Messages
from holter_streams.formats.ray_words import departure, launch_failure
from holter_streams.log import Log, word
from holter_streams.trackers.launches import RETRYING
from holter_streams.trackers.scaling import Scaling

TICK_SECONDS = 5.0
SUMMARY_SECONDS = 65.0
"""Version 1 repeats a summary at most every 30 s."""

_SUMMARY = rb"(?::event_summary:|)"
_SHAPE = re.compile(rb"\{[^{}]{0,400}\}")
_RESOURCE = re.compile(r"'([^']*)': ([\d.e+]+)")
_COUNT_AND_TYPE = re.compile(rb"(\d{1,6}|\{\}) node\(?s?\)? of type (\S+?)[.:]?(?:\s|$)")
_SIZE = re.compile(rb"Resized to ([\d.]{1,12}) CPUs")
_SHAPES_A_COMPLAINT = 100

MESSAGES = Messages()


def shapes(text: bytes) -> list[str]:
    return [word(shape) for shape in dict.fromkeys(_SHAPE.findall(text))][:_SHAPES_A_COMPLAINT]


@lru_cache(maxsize=1024)
def shape_key(shape: str) -> str:
    """The same for any order of resources, and for `1` and `1.0`."""

    def canonical(bundle: re.Match[str]) -> str:
        amounts = sorted((name, amount.removesuffix(".0")) for name, amount in _RESOURCE.findall(bundle[0]))
        return "{" + ",".join(map("=".join, amounts)) + "}"

    return re.sub(r"\{[^{}]*\}", canonical, shape)


def complain(scaling: Scaling, shape: str, time: float, holds: float, patience: float) -> None:
    key = shape_key(shape)
    groups = [other for other in scaling.demands.open if key in other and other != key]
    scaling.demands.complain([key, *groups], shape, time, holds, patience)


def count_and_type(text: bytes) -> tuple[int, str | None]:
    found = _COUNT_AND_TYPE.search(text)
    return (int(found[1]) if found[1].isdigit() else 0, word(found[2])) if found else (0, None)


@MESSAGES.on(_SUMMARY + rb"(?:Error: )?No available node types can fulfill (?:resource|placement)")
def _nothing_fits(log: Log, text: bytes) -> None:
    scaling = log.scaling()
    if scaling.complains_each_tick:
        return
    each_tick = b" requests" in text
    for shape in shapes(text) or ["placement group"]:
        if each_tick:
            complain(scaling, shape, log.time, 0, 3 * TICK_SECONDS)
        else:
            complain(scaling, shape, log.time, SUMMARY_SECONDS, SUMMARY_SECONDS)


@MESSAGES.on(_SUMMARY + rb"Failed to launch \d+ node")
def _launch_failed(log: Log, text: bytes) -> None:
    scaling, (count, node_type) = log.scaling(), count_and_type(text)
    scaling.failure = launch_failure(text)
    evidence = log.evidence(text if log.line().startswith(b"{") else None)
    scaling.launches.report_failure(node_type, scaling.failure, evidence)
    if not scaling.authority:
        for attempt in [one for one in scaling.launches.open if one.node_type == node_type][:count]:
            scaling.launches.fail(attempt, scaling.failure, evidence)


@MESSAGES.on(_SUMMARY + rb"Adding \d+ node")
def _adding(log: Log, text: bytes) -> None:
    scaling, (count, node_type) = log.scaling(), count_and_type(text)
    if not scaling.authority and node_type and not log.is_repeat(text):
        scaling.launches.expire(log.time)
        for attempt in scaling.launches.begin(log.time, count):
            scaling.launches.assign(attempt, node_type).returned = log.time


@MESSAGES.on(_SUMMARY + rb"Resized to ")
def _resized(log: Log, text: bytes) -> None:
    """Where no listing shows nodes arriving, growth is the only sign that they have."""
    scaling, found = log.scaling(), _SIZE.search(text)
    size = float(found[1]) if found and found[1].count(b".") < 2 and found[1] != b"." else scaling.size
    if not (scaling.lists_demand or scaling.names_launches):
        for attempt in list(scaling.launches.open):
            if attempt.returned is None or attempt.phase == RETRYING:
                continue
            if log.time - attempt.returned < 1 and not scaling.authority:
                # Version 2 writes the planned size along with the decision, and never says when it is reached.
                scaling.launches.open.remove(attempt)
            elif size > scaling.size:
                scaling.launches.ready(attempt, log.time)
    scaling.size = size


@MESSAGES.on(_SUMMARY + rb"Removing \d+ node")
def _removing(log: Log, text: bytes) -> None:
    scaling = log.scaling()
    if not scaling.authority and not log.is_repeat(text):
        for node in range(min(count_and_type(text)[0], 1000)):
            scaling.downs.decide(str(node), departure(text.rpartition(b"(")[2]) or Reason.DRAINED, log.time)
    if not scaling.names_launches:
        # Version 1 writes this once the provider has terminated the nodes.
        scaling.downs.all_gone(log.time)
