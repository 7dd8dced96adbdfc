"""Where to look next, for each sort of trouble."""

from holter_core.snapshot import Incident
from holter_core.vocabulary import Kind, Reason, Role

_BY_REASON = {
    Reason.PREEMPTED: "The provider took the machine back. Check that a replacement was launched.",
    Reason.AGENT_DIED: "Read dashboard_agent.log and runtime_env_agent.log on that node: the raylet exits with them.",
    Reason.OUT_OF_MEMORY: "That node's raylet.out lists its top memory users at each kill.",
    Reason.NO_CAPACITY: "The provider has none of that type just now: allow another zone or node type.",
    Reason.QUOTA: "Raise the provider's quota, or lower max_workers.",
    Reason.NEVER_JOINED: "Read that node's set-up output, and check that it can reach the head.",
}
_BY_KIND = {
    Kind.CRASHED: "The incident's evidence points to the error; the lines after it hold the stack.",
    Kind.OUT_OF_MEMORY: _BY_REASON[Reason.OUT_OF_MEMORY],
    Kind.LAUNCH_FAILED: "The autoscaler's log has the provider's full error, at the incident's evidence.",
    Kind.RESTARTED: None,
    Kind.REGISTRATION_FAILED: None,
}
_RAYLET_GONE = "The host answered but the raylet was gone: read the end of its raylet.out, and dmesg for a kill."
_BY_ROLE = {
    Role.RAY_NODE: "Check that the machine is up, not overloaded, and can reach the head; then read its raylet.out.",
    Role.RAY_GCS: "Check the head's memory and CPU, and read the end of gcs_server.out and gcs_server.err.",
    Role.RAY_AUTOSCALER: "Read the end of monitor.log and monitor.err: a call to the provider may be blocking it.",
    Role.FASTCHAT_WORKER: "Check that its process runs and can reach the controller; then read its model_worker log.",
    Role.FASTCHAT_CONTROLLER: "Check that its process runs and answers; then read the end of controller.log.",
}


def burst_advice(first: Incident) -> str:
    if first.reason is Reason.PREEMPTED:
        return "The provider is taking machines back. Check that replacements are launched, or move to on-demand ones."
    return "Look for what they share: their observer's host, the network, a zone, or one job."


def advice(incident: Incident) -> str | None:
    if incident.reason in _BY_REASON:
        return _BY_REASON[incident.reason]
    if incident.kind in _BY_KIND:
        return _BY_KIND[incident.kind]
    if incident.role is Role.RAY_NODE and incident.reason is Reason.REFUSED:
        return _RAYLET_GONE
    return _BY_ROLE.get(incident.role)
