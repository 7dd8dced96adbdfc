"""What an alert is, and the conditions that several alerts share.

Grafana has no inhibition rules and no ALERTS series. So an alert that gives way to another repeats the other's
condition in its own query, and both ways of alerting send the same pages.
"""

from dataclasses import dataclass
from typing import Literal

from deploy.generator.promql import CLUSTER, Query, once
from deploy.generator.settings import Duration

MEMBER = (CLUSTER, "role", "member")

# Templates for summaries. Labels go in as data and are not expanded again, so a name from a log stays text.
IN_CLUSTER = "{{ .Labels.holter_cluster }}"
WHO = "{{ .Labels.role }} {{ or .Labels.address .Labels.member }}"

SETTLE = Duration(30)
"""For alerts whose query already holds the wait: long enough for a more exact alert's condition to be scraped."""


@dataclass(frozen=True)
class Alert:
    name: str
    severity: Literal["critical", "warning"]
    query: Query
    """Fires for each series that it returns."""
    wait: Duration
    summary: str
    """A Go template. It may use .Labels and .Value."""
    pages_if_unanswered: bool = False
    """Grafana fires this one when Prometheus does not answer. The others keep their state, so that it is one page."""


def cluster_is(state: str) -> Query:
    return once(f'holter_cluster_state{{state="{state}"}}').op("==", 1)


def live(query: Query) -> Query:
    """Leave out history, clusters that have ended, and those whose figures are stale."""
    return query.also(cluster_is("live"), CLUSTER)


def down(roles: str) -> Query:
    """Observers that are late or lost."""
    return once(f'holter_member_state{{role=~"{roles}",state=~"late|lost"}}', "role", "member").op("==", 1)


def addressed(members: Query) -> Query:
    """Add each member's address. `topk` leaves one, even while two exporters disagree."""
    address = Query(f"topk by ({', '.join(MEMBER)}) (1, holter_member_info)")
    return members.op(f"* on ({', '.join(MEMBER)}) group_left (address)", address)
