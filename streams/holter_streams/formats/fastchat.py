"""FastChat's and LLaVA's controller and worker logs: `2025-03-04 10:00:00 | INFO | controller | message`."""

import re

from holter_core import measures
from holter_core.vocabulary import Role, State
from holter_streams.formats import fastchat_routine, fastchat_words
from holter_streams.formats.base import STAMP, Format, Lines, Messages
from holter_streams.log import Log, word
from holter_streams.trackers.beats import Beats
from holter_streams.trackers.observer import Observer
from holter_streams.trackers.worker import Worker

CONTROLLER = "controller"
_USUAL_INTERVALS = (45.0, 30.0, 15.0)
_MODEL_PATIENCE_SECONDS = 300.0

_SUBJECT = re.compile(rb"\w+ \| [^.:]+[.:] +([^\s,]+)")
_LISTENS = re.compile(rb"host='([^']*)', port=(\d+)")
_WORKER_ADDRESS = re.compile(rb"worker_address='([^']+)'")
_URL = re.compile(rb"https?://\S+")

MESSAGES = Messages()


def _beats(log: Log) -> Beats:
    observer = Observer(CONTROLLER, log.time, log.time)
    return Beats(Role.FASTCHAT_WORKER, log.place.origin, observer, _USUAL_INTERVALS, log.place.reading.interval)


def _controller(log: Log) -> Beats:
    if log.stream.beats is None:
        log.sign(Role.FASTCHAT_CONTROLLER)
        log.stream.beats = _beats(log)
    if interval := log.place.reading.interval:
        log.stream.beats.declare(interval, None)
    return log.stream.beats


def _subject(text: bytes) -> str:
    found = _SUBJECT.match(text)
    return word(found[1]) if found else ""


@MESSAGES.on(rb"controller \| Receive heart beat\. (?=\S)")
def _beat(log: Log, text: bytes) -> None:
    _controller(log).beat(word(text.split()[5]), log.evidence())


@MESSAGES.on(rb"controller \| Register done: ")
def _registered(log: Log, text: bytes) -> None:
    name, models, queue = fastchat_words.registration(text.partition(b": ")[2][: fastchat_words.REGISTRATION_BYTES])
    beats = _controller(log)
    if (known := beats.members.get(name)) and known.state is not State.ALIVE:
        known.doubt_interval()
    if member := beats.alive(name, log.time, log.line(), *log.position()):
        member.joined, member.models, member.queue = log.time, models, queue
    if waits := log.stream.waits:
        for model in models:
            waits.clear(model, log.time)


@MESSAGES.on(rb"controller \| Register an existing worker: ")
def _registering_again(log: Log, text: bytes) -> None:
    if member := _controller(log).members.get(_subject(text)):
        member.doubt_interval()


@MESSAGES.on(rb"controller \| names: ")
def _dispatched(log: Log, text: bytes) -> None:
    _controller(log)
    log.keep_page(*fastchat_words.dispatch(text.partition(b": ")[2]))


@MESSAGES.on(rb"controller \| Receive unknown heart beat\. ")
def _unknown_beat(log: Log, text: bytes) -> None:
    _controller(log).alive(_subject(text), log.time, log.line(), *log.position())
    log.stream.tally.count(measures.UNKNOWN_BEATS)


@MESSAGES.on(rb"controller \| Get status fails: ")
def _probe_failed(log: Log, text: bytes) -> None:
    _controller(log)
    log.stream.conclude_probe()
    log.stream.failed_probe = (_subject(text), log.evidence())


@MESSAGES.on(rb"controller \| Remove stale worker: ")
def _evicted(log: Log, text: bytes) -> None:
    name, evidence, probe = _subject(text), [log.evidence()], log.stream.failed_probe
    if probe and probe[0] == name:
        evidence.insert(0, probe[1])
        log.stream.failed_probe = None
    _controller(log).evict(name, evidence)


@MESSAGES.on(rb"controller \| no worker: ")
def _no_worker(log: Log, text: bytes) -> None:
    _controller(log)
    model = word(text.partition(b": ")[2])
    log.stream.tally.count(measures.NO_WORKER, model)
    log.waits().begin(model, model, "model", log.time, _MODEL_PATIENCE_SECONDS)


@MESSAGES.on(rb"controller \| args: ", restarts=True)
def _controller_started(log: Log, text: bytes) -> None:
    beats = _controller(log)
    beats.start(log.evidence())
    if found := _LISTENS.search(text):
        beats.observer.address = word(b":".join(found.groups()))


@MESSAGES.on(rb"controller \| (?!Register a new worker|worker timeout|Init controller|\x1b)")
def _unknown_message(log: Log, text: bytes) -> None:
    log.unknown_wording()


@MESSAGES.on(rb"stderr \| INFO: +Shutting down")
def _stopping(log: Log, text: bytes) -> None:
    worker = log.stream.worker
    if log.stream.beats:
        log.stream.beats.stop(log.evidence())
    elif worker and worker.address:
        log.books.goodbye(worker.address, log.evidence())
        if not worker.named:
            log.books.goodbye(local_name(log.place.origin, worker.address), log.evidence())


def local_name(origin: str, address: str) -> str:
    """Joins a worker's log that does not give its name to a controller on the same host, by port."""
    return f"{origin} port {address.rpartition(':')[2]}"


def _worker(log: Log) -> Worker:
    log.stream.worker = log.stream.worker or Worker()
    return log.stream.worker


def _own_beats(log: Log) -> tuple[Beats, str]:
    worker = _worker(log)
    beats = worker.own_beats = worker.own_beats or _beats(log)
    beats.sweep(log.time, log.time, spoke=True)
    name = next(iter(beats.members), None) or worker.address or f"unnamed-{log.stream.first:.0f}"
    return beats, name


@MESSAGES.on(rb"model_worker \| args: ")
def _worker_started(log: Log, text: bytes) -> None:
    worker = _worker(log)
    if found := _WORKER_ADDRESS.search(text):
        worker.address, worker.named = word(found[1]), True
        log.claim(worker.address)


@MESSAGES.on(rb"stderr \| INFO: +Uvicorn running on ")
def _listening(log: Log, text: bytes) -> None:
    worker = log.stream.worker
    if worker and not worker.named and (found := _URL.search(text)):
        worker.address = word(found[0])
        log.claim(worker.address)


@MESSAGES.on(rb"model_worker \| Loading the model ")
def _loading(log: Log, text: bytes) -> None:
    _worker(log).loading_since = log.time


@MESSAGES.on(rb"model_worker \| Register to controller")
def _registering(log: Log, text: bytes) -> None:
    worker = _worker(log)
    worker.reached_at = log.time
    if worker.own_beats:
        beats, name = _own_beats(log)
        beats.alive(name, log.time, log.line(), *log.position())
    if worker.loading_since is not None:
        log.stream.tally.observe(measures.WORKER_LOAD, max(0, log.time - worker.loading_since))
        worker.loading_since = None


@MESSAGES.on(rb"model_worker \| Send heart beat\.")
def _sending(log: Log, text: bytes) -> None:
    beats, name = _own_beats(log)
    beats.beat(name, log.evidence())
    if member := beats.members.get(name):
        member.models = member.models or fastchat_words.models(text)
    _worker(log).reached_at = log.time


@MESSAGES.on(rb"model_worker \| heart beat error: ")
def _cannot_reach_controller(log: Log, text: bytes) -> None:
    beats, name = _own_beats(log)
    beats.alive(name, log.time, log.line(), *log.position())
    _worker(log).complain(log.evidence())


FORMAT = Format(
    "fastchat",
    STAMP + rb"(?:[,.]\d+)? \| [A-Z]{4,8} \| ",
    (Lines(rb"(\d[^\n]{18})(?: |[,.]\d+ )\| [A-Z]+ \| ", MESSAGES, rb"(?:controller|model_worker|stderr) \| \x1b"),),
    routine=fastchat_routine.run,
)
