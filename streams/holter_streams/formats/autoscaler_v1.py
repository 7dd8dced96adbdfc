"""What autoscaler v1 logs besides its status block."""

import re

from holter_core import measures
from holter_core.vocabulary import Reason
from holter_streams.formats.autoscaler_summaries import TICK_SECONDS, complain, count_and_type, shapes
from holter_streams.formats.base import Messages
from holter_streams.formats.ray_words import departure, launch_failure
from holter_streams.log import Log, word
from holter_streams.trackers.nodes import ADDRESS, Told

_LAUNCHER = rb"(?:Base)?NodeLauncher\w{0,8}: "
_NUMBER = re.compile(rb" (\d{1,6}) (?:new )?node")
_TYPE = re.compile(rb"nodes, type (\S+?)\.?\s*$")
_TERMINATING = re.compile(rb"with id (\S+) and ip (\S+?)\.? \((.*)\)")
_SECONDS = re.compile(rb"\d{1,9}\.?\d*")

MESSAGES = Messages()


def _number(text: bytes) -> int:
    found = _NUMBER.search(text)
    return int(found[1]) if found else 0


def _launcher(text: bytes) -> str:
    return word(text.partition(b":")[0])


@MESSAGES.on(rb"The autoscaler took [\d.]+ seconds to complete the update iteration")
def _iterated(log: Log, text: bytes) -> None:
    pulse, scaling = log.autoscaler()
    if scaling.iterated_at == log.time:
        return
    scaling.iterated_at = log.time
    if scaling.lists_demand:
        pulse.alive(log)
    else:
        pulse.beat(log)
    if found := _SECONDS.match(text, len(b"The autoscaler took ")):
        scaling.tally.observe(measures.AUTOSCALER_LOOP, float(found[0]))


@MESSAGES.on(rb"Autoscaler has not yet received load metrics", rb"Cluster status: ")
def _ticked(log: Log, text: bytes) -> None:
    pulse = log.autoscaler()[0]
    if pulse.beat_at != log.time:
        pulse.beat(log)


@MESSAGES.on(rb"Starting monitor using ray", rb"Monitor: Started", rb"Starting autoscaler v2 monitor")
def _started(log: Log, text: bytes) -> None:
    pulse, scaling = log.autoscaler()
    pulse.start(log.evidence())
    scaling.names_launches |= b"v2" in text


@MESSAGES.on(rb"StandardAutoscaler: Too many errors, abort")
def _aborted(log: Log, text: bytes) -> None:
    log.autoscaler()[0].crash(log.evidence())


@MESSAGES.on(rb"StandardAutoscaler: (?:Queue|Launching) \d+ new nodes")
def _decided(log: Log, text: bytes) -> None:
    scaling = log.autoscaler()[1]
    if not log.is_repeat(text):
        scaling.roster.decide(scaling.launches, _number(text), log.time)


@MESSAGES.on(_LAUNCHER + rb"Got \d+ nodes to launch")
def _taken(log: Log, text: bytes) -> None:
    scaling = log.autoscaler()[1]
    if not log.is_repeat(text):
        scaling.roster.take(scaling.launches, _launcher(text), _number(text), log.time)


@MESSAGES.on(_LAUNCHER + rb"Launching \d+ nodes")
def _launched(log: Log, text: bytes) -> None:
    scaling, found = log.autoscaler()[1], _TYPE.search(text)
    if not log.is_repeat(text):
        node_type = word(found[1]) if found else "unknown"
        scaling.roster.launched(scaling.launches, _launcher(text), _number(text), node_type, log.time)


@MESSAGES.on(_LAUNCHER + rb"(?:Failed to launch|Launch failed)", rb"Launch failed")
def _launch_failed(log: Log, text: bytes) -> None:
    scaling = log.autoscaler()[1]
    if not log.is_repeat(text):
        launcher = _launcher(text) if b"NodeLauncher" in text[:20] else scaling.roster.launcher
        scaling.roster.failed(scaling.launches, launcher, count_and_type(text)[1], launch_failure(text), log.evidence())


@MESSAGES.on(rb"create_instances: Attempt failed", rb"Failed to launch instances")
def _provider_failed(log: Log, text: bytes) -> None:
    """The provider prints this to `monitor.out`, and does not say for which node type."""
    log.scaling().launches.report_failure(None, launch_failure(text), log.evidence())


@MESSAGES.on(rb"The autoscaler could not find a node type to satisfy the request")
def _nothing_fits(log: Log, text: bytes) -> None:
    scaling = log.autoscaler()[1]
    scaling.complains_each_tick = True
    for shape in shapes(text):
        complain(scaling, shape, log.time, TICK_SECONDS / 2, 3 * TICK_SECONDS)


@MESSAGES.on(rb"StandardAutoscaler: Terminating the node with id")
def _terminating(log: Log, text: bytes) -> None:
    scaling, found = log.autoscaler()[1], _TERMINATING.search(text[:1024])
    if found is None:
        log.unknown_wording()
        return
    if log.is_repeat(text):
        return
    instance, address, why, evidence = word(found[1]), word(found[2]), found[3], log.evidence()
    failed = b"failed" in why
    if scaling.roster.terminated(scaling.launches, address, failed, evidence) and failed:
        return
    if b"lost contact" in why or failed:
        reason, told = (Reason.NEVER_JOINED if failed else Reason.UNREACHABLE), Told.HEARSAY
    else:
        reason, told = departure(why) or Reason.DRAINED, Told.INTENT
    scaling.downs.decide(instance, reason, log.time)
    if not failed:
        log.books.nodes.tell(ADDRESS + address, told, reason, evidence)


@MESSAGES.on(rb"StandardAutoscaler: \S+: Terminating (?:idle|outdated|unneeded) node")
def _terminating_by_instance(log: Log, text: bytes) -> None:
    instance, _, why = text.partition(b": ")[2].partition(b": ")
    log.autoscaler()[1].downs.decide(word(instance), departure(why) or Reason.MAX_WORKERS, log.time)


@MESSAGES.on(rb"StandardAutoscaler: \S+: No (?:recent heartbeat|heartbeat in)")
def _lost_contact(log: Log, text: bytes) -> None:
    """It names the node only by instance id, which no other log knows, so this counts only without the GCS's log."""
    log.autoscaler()
    log.books.nodes.tell(ADDRESS + word(text.split(b": ")[1]), Told.HEARSAY, Reason.UNREACHABLE, log.evidence())
