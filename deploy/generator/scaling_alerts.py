"""Alerts about capacity. The most exact cause pages: a dead autoscaler, failing launches, a stuck launch, then lag."""

from deploy.generator.alert import IN_CLUSTER, SETTLE, WHO, Alert, addressed, down, live
from deploy.generator.promql import CLUSTER, Query, once
from deploy.generator.settings import STEP, Duration, Scaling, Settings

_MINUTE = Duration(60)
_NODE_TYPE = '{{ or .Labels.node_type "unknown" }}'


def alerts(settings: Settings) -> list[Alert]:
    limits = settings.scaling
    killed = once('holter_incident_timestamp_seconds{kind="out_of_memory"}', "role", "member")
    return [
        Alert(
            "HolterLaunchesFailing",
            "critical",
            _scaling(_failing(limits)),
            limits.failing_for,
            f"Launches of node type {_NODE_TYPE} keep failing in {IN_CLUSTER}.",
        ),
        Alert(
            "HolterLaunchStuck",
            "critical",
            _scaling(_stuck(limits)),
            SETTLE,
            f"A node of type {_NODE_TYPE} has not joined {IN_CLUSTER} after {limits.launch_stuck}.",
        ),
        Alert(
            "HolterScalingLagHigh",
            "critical",
            _scaling(_lagging(limits)),
            _MINUTE,
            f"Work in {IN_CLUSTER} has waited for capacity for more than {limits.lag}.",
        ),
        Alert(
            "HolterDemandInfeasible",
            "warning",
            _scaling(_infeasible(limits).unless(_failed_lately(limits), CLUSTER)),
            SETTLE,
            f"Nothing has fitted {{{{ .Labels.shape }}}} in {IN_CLUSTER} for {limits.infeasible_for}: "
            "no node type is large enough, or the cluster is at its worker limit.",
        ),
        Alert(
            "HolterOutOfMemoryKills",
            "warning",
            addressed(live(killed.within(settings.holter.event_hold))),
            SETTLE,
            f"{WHO} in {IN_CLUSTER} killed workers for lack of memory.",
        ),
    ]


def _scaling(query: Query) -> Query:
    return live(query.unless(down("ray_gcs|ray_autoscaler"), CLUSTER))


def _failing(limits: Scaling) -> Query:
    return once('holter_incident_timestamp_seconds{kind="launch_failed"}', "node_type").within(limits.failing_gap)


def _failed_lately(limits: Scaling) -> Query:
    """Failing now, or long enough to have paged a short while ago: the launch that at last succeeds is old by then.

    Scattered failures do not count. They page nobody, so they must not hide a launch that never gets anywhere.
    """
    span = limits.failing_for + SETTLE
    unbroken = _failing(limits).over("count_over_time", span).op(">=", span.seconds // STEP.seconds)
    return _failing(limits).otherwise(unbroken.over("max_over_time", limits.launch_stuck, _MINUTE))


def _stuck(limits: Scaling) -> Query:
    old = once("holter_pending_launch_age_seconds", "node_type").op(">", limits.launch_stuck.seconds)
    failed = _failed_lately(limits)
    # Autoscaler v1 names no type when it queues a launch.
    untyped = Query('holter_pending_launch_age_seconds{node_type="unknown"}').also(failed, CLUSTER)
    return old.unless(failed.otherwise(untyped), CLUSTER, "node_type")


def _infeasible(limits: Scaling) -> Query:
    return once("holter_infeasible_demand_age_seconds", "shape").op(">", limits.infeasible_for.seconds)


def _lagging(limits: Scaling) -> Query:
    lag, lately = limits.lag.seconds, limits.launch_stuck
    # Once there is room, a demand that was held at the worker limit is open again, with its whole wait.
    held = once(f"max_over_time(holter_infeasible_demand_age_seconds[{lately}])", "shape")
    held = held.op(">", limits.infeasible_for.seconds)
    # Actors and placement groups have no shape to match, so any infeasible demand may be theirs.
    theirs = Query('holter_open_demand_age_seconds{kind=~"actor|placement_group"}').also(held, CLUSTER)
    waiting = Query('holter_open_demand_age_seconds{kind!="model"}').op(">", lag)
    unexplained = waiting.unless(held.otherwise(theirs), CLUSTER, "shape")
    stuck = once(f"max_over_time(holter_pending_launch_age_seconds[{lately}])").op(">", limits.launch_stuck.seconds)
    high = once("holter_scaling_lag_seconds").op(">", lag).also(unexplained, CLUSTER)
    return high.unless(stuck.otherwise(_failed_lately(limits)), CLUSTER)
