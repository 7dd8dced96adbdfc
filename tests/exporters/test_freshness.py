import pytest

from holter_core.vocabulary import Reason, State
from holter_exporters.freshness import as_of
from tests.exporters.snapshots import NOW, cluster, node, shipper


def states(view):
    return [member.state for member in view.snapshot.members]


def test_members_are_unobserved_once_their_shipper_is_stale_and_are_charged_nothing():
    members = [node(1), node(2, State.LATE, consecutive=2, missed=2), node(3, State.LOST), node(4, State.LEFT)]
    snapshot = cluster(members=members)

    assert as_of(snapshot, NOW + 10).snapshot is snapshot
    view = as_of(snapshot, NOW + 10.1)

    assert view.state == "unobserved"
    assert states(view) == [State.UNOBSERVED, State.UNOBSERVED, State.LOST, State.LEFT]
    late = view.snapshot.members[1]
    assert (late.reason, late.consecutive, late.missed) == (Reason.LOG_NOT_ARRIVING, 0, 2)
    assert snapshot.members[1].state is State.LATE


def test_a_slow_marking_shipper_gets_three_periods():
    snapshot = cluster(members=[node(1)], shippers=[shipper(period=15.0)])
    assert as_of(snapshot, NOW + 45).state == "live"
    assert as_of(snapshot, NOW + 46).state == "unobserved"


def test_a_workers_shipper_blinds_only_the_members_that_it_judges():
    shippers = [shipper(authority=True), shipper("worker", age=60)]
    view = as_of(cluster(members=[node(1), node(2, shipper="worker")], shippers=shippers), NOW)
    assert (view.state, view.down) == ("live", {"worker"})
    assert states(view) == [State.ALIVE, State.UNOBSERVED]


def test_workers_shippers_cannot_vouch_for_a_cluster_whose_head_is_silent():
    assert as_of(cluster(shippers=[shipper(age=60, authority=True), shipper("worker")]), NOW).state == "unobserved"


def test_a_replaced_head_is_no_news_while_the_new_one_reports():
    old = shipper("old", age=600, authority=True, status="gone")
    assert as_of(cluster(shippers=[old, shipper(authority=True)]), NOW).state == "live"
    assert as_of(cluster(shippers=[old, shipper("worker")]), NOW).state == "unobserved"


def test_a_shipper_with_a_backlog_is_up_but_vouches_for_nothing():
    behind = shipper(authority=True, observed=NOW - 60, behind=1)
    view = as_of(cluster(members=[node(1)], shippers=[behind]), NOW)
    assert (view.state, view.shipper_state(behind), states(view)) == ("unobserved", "up", [State.UNOBSERVED])


@pytest.mark.parametrize("status", ["closed", "finished"])
def test_a_cluster_that_has_ended_never_goes_stale(status):
    view = as_of(cluster(status=status, members=[node(1)]), NOW + 86400)
    assert (view.state, states(view), view.down) == (status, [State.ALIVE], set())
