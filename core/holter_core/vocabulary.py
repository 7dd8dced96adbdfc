"""The fixed words that appear in reports and as label values."""

from enum import StrEnum


class Role(StrEnum):
    FASTCHAT_WORKER = "fastchat_worker"
    FASTCHAT_CONTROLLER = "fastchat_controller"
    RAY_NODE = "ray_node"
    RAY_GCS = "ray_gcs"
    RAY_AUTOSCALER = "ray_autoscaler"
    CUSTOM = "custom"


class State(StrEnum):
    ALIVE = "alive"
    LATE = "late"
    LOST = "lost"
    LEFT = "left"
    UNOBSERVED = "unobserved"


class Kind(StrEnum):
    LATE = "late"
    LOST = "lost"
    UNREACHABLE = "unreachable"
    CRASHED = "crashed"
    RESTARTED = "restarted"
    OUT_OF_MEMORY = "out_of_memory"
    LAUNCH_FAILED = "launch_failed"
    REGISTRATION_FAILED = "registration_failed"


class Reason(StrEnum):
    # Trouble.
    SILENT = "silent"
    """Its beats or periodic lines stopped."""
    LAGGING = "lagging"
    """It reported its own heartbeat as late."""
    REFUSED = "refused"
    """Connections were refused: the host is up and the process is gone."""
    TIMED_OUT = "timed_out"
    """Checks or heartbeats timed out: frozen, overloaded, cut off or powered down."""
    UNREACHABLE = "unreachable"
    CRASHED = "crashed"
    AGENT_DIED = "agent_died"
    PREEMPTED = "preempted"
    EVICTED = "evicted"
    """Its controller probed it, failed, and dropped it."""
    NOT_BACK = "not_back"
    """Not heard from within two intervals of its observer's return."""
    OUT_OF_MEMORY = "out_of_memory"
    NO_CAPACITY = "no_capacity"
    QUOTA = "quota"
    PROVIDER_ERROR = "provider_error"
    NEVER_JOINED = "never_joined"
    UNKNOWN = "unknown"
    # Plans.
    IDLE = "idle"
    SHUTDOWN = "shutdown"
    DRAINED = "drained"
    OUTDATED = "outdated"
    MAX_WORKERS = "max_workers"
    REPLACED = "replaced"
    """A newer session or process took its place."""
    # Why nobody can tell.
    OBSERVER_DOWN = "observer_down"
    OBSERVER_STOPPED = "observer_stopped"
    LOG_NOT_ARRIVING = "log_not_arriving"
    CLUSTER_CLOSED = "cluster_closed"


LOSS_REASONS: dict[Role, tuple[Reason, ...]] = {
    Role.FASTCHAT_WORKER: (Reason.SILENT, Reason.EVICTED, Reason.NOT_BACK),
    Role.FASTCHAT_CONTROLLER: (Reason.SILENT, Reason.CRASHED, Reason.UNREACHABLE),
    Role.RAY_NODE: (
        Reason.REFUSED,
        Reason.TIMED_OUT,
        Reason.UNREACHABLE,
        Reason.CRASHED,
        Reason.AGENT_DIED,
        Reason.PREEMPTED,
        Reason.UNKNOWN,
    ),
    Role.RAY_GCS: (Reason.SILENT, Reason.CRASHED, Reason.UNREACHABLE),
    Role.RAY_AUTOSCALER: (Reason.SILENT, Reason.CRASHED),
    Role.CUSTOM: (Reason.SILENT, Reason.NOT_BACK),
}
"""The loss counters that start at zero as soon as a role is seen."""
