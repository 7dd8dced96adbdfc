"""The counters, gauges and histograms that the engine reports by name.

A snapshot carries their values; the exporter adds the cluster label, and derives the metrics about
members, waits, incidents and shippers from the snapshot's rows.
"""

from typing import Literal, NamedTuple


class Measure(NamedTuple):
    name: str
    kind: Literal["counter", "gauge", "histogram"]
    help: str
    labels: tuple[str, ...] = ()
    buckets: tuple[float, ...] = ()


MEASURES: dict[str, Measure] = {}

_WAITS = (5, 10, 20, 30, 60, 120, 180, 300, 600, 900, 1800, 3600)
_STEPS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900)


def _add(measure: Measure) -> str:
    MEASURES[measure.name] = measure
    return measure.name


def _counter(name: str, help: str, *labels: str) -> str:
    return _add(Measure(f"holter_{name}_total", "counter", help, labels))


def _gauge(name: str, help: str, *labels: str) -> str:
    return _add(Measure(f"holter_{name}", "gauge", help, labels))


def _histogram(name: str, help: str, buckets: tuple[float, ...], *labels: str) -> str:
    return _add(Measure(f"holter_{name}_seconds", "histogram", help, labels, buckets))


HEARTBEATS = _counter("heartbeats", "Heartbeats that their observer accepted.", "role")
MISSES = _counter("heartbeat_misses", "Heartbeats and health checks missed.", "role")
LOSSES = _counter("member_losses", "Members gone without a plan.", "role", "reason")
WINDOW_MISSES = _gauge("window_missed_heartbeats", "Heartbeats missed within the window of log time.", "role")

SCALING_LAG = _gauge("scaling_lag_seconds", "Age of the oldest open demand or launch, infeasible ones aside.")
WINDOW_LAG = _gauge("window_scaling_lag_max_seconds", "The longest wait that ended within the window, or is open.")
DEMAND_WAIT = _histogram("demand_wait", "How long cleared demands waited.", _WAITS)
LAUNCH_DURATION = _histogram(
    "launch_duration", "From the decision to add a node until it was ready.", _WAITS, "node_type"
)
LAUNCH_PHASE = _histogram("launch_phase", "Time that ready launches spent in each phase.", _WAITS, "node_type", "phase")
SCALE_DOWN_DURATION = _histogram("scale_down_duration", "From the decision until the nodes were gone.", _WAITS)
LAUNCH_FAILURES = _counter("launch_failures", "Failed attempts to launch a node.", "node_type", "reason")

AUTOSCALER_LOOP = _histogram("ray_autoscaler_loop", "Duration of the autoscaler's update iterations.", _STEPS)
NODES = _gauge("ray_nodes", "Nodes as the autoscaler last saw them: active, pending or failed.", "node_type", "status")
RESOURCE_USED = _gauge("ray_resource_used", "Resources in use, in Ray's units; memory in bytes.", "resource")
RESOURCE_CAPACITY = _gauge("ray_resource_capacity", "Resources in the cluster, in Ray's units.", "resource")
PENDING_DEMAND = _gauge("ray_pending_demand", "Tasks, actors or placement groups that wait for a shape.", "shape")
ACTOR_START = _histogram("ray_actor_start", "From an actor's registration until it was first created.", _STEPS)
GROUP_START = _histogram("ray_placement_group_start", "From a placement group's registration to its creation.", _STEPS)
ACTOR_FAILURES = _counter("ray_actor_failures", "Actors that failed, other than on a planned exit.")
OOM_KILLS = _counter("ray_oom_kills", "Worker processes killed for lack of memory.")
REGISTRATION_FAILURES = _counter("registration_failures", "Failed registrations of a worker or an actor.", "kind")
LOOP_QUEUEING = _gauge(
    "ray_event_loop_queueing_seconds",
    "Mean or max time that events queued, since the process started; the worst process of a component.",
    "component",
    "loop",
    "statistic",
)
LOOP_EXECUTION = _gauge(
    "ray_event_loop_execution_seconds",
    "Mean time that events ran, since the process started; the worst process of a component.",
    "component",
    "loop",
)
DEBUG_STATE = _gauge("ray_debug_state_items", "Nodes, workers, actors and queued work in debug state files.", "item")
DEBUG_RESOURCES = _gauge(
    "ray_debug_state_resources", "Total or available resources in debug state files.", "resource", "status"
)

MODEL_WORKERS = _gauge("fastchat_model_workers", "Workers that are alive or late, by model.", "model")
QUEUE_LENGTH = _gauge("fastchat_queue_length", "A worker's queue as its controller last logged it.", "member")
NO_WORKER = _counter("fastchat_no_worker_requests", "Requests that found no worker for their model.", "model")
UNKNOWN_BEATS = _counter("fastchat_unknown_heartbeats", "Beats from workers that the controller did not know.")
WORKER_LOAD = _histogram("fastchat_worker_load", "From the start of a model's load until registration.", _WAITS)

LOG_BYTES = _counter("log_bytes", "Bytes of log folded.")
LOST_BYTES = _counter("log_lost_bytes", "Bytes of log that were gone before they were read.")
UNRECOGNISED = _counter(
    "unrecognised_lines",
    "Lines in no known format (kind format), or about liveness in unknown words (kind wording), by file name.",
    "source",
    "kind",
)
CLOCK_STEPS = _counter("log_clock_steps", "Times that a log's clock stepped, or a line's date was not believed.")
LIMIT_HITS = _counter("limit_hits", "Times that something was dropped or cut at one of Holter's limits.", "limit")
