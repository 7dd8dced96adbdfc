"""Silence needs a witness: what marks show, and what they must never be taken to show."""

import pytest

from holter_core import measures
from holter_core.records import Mark
from tests.engine import lines
from tests.engine.folding import NOW, Live, fold, member, reloaded, value, verdict
from tests.engine.lines import T0, W1, W2, W3, A, B, beats, story, text

FLEET = beats(W1, 0, 9000) + beats(W2, 15, 9000)


def fleet(until=300, now=NOW, more=()):
    live = Live(now)
    live.play("/c.log", [*FLEET, *more], until)
    return live


@pytest.mark.parametrize("now", [T0, T0 + 5 * 3600, T0 - 5 * 3600])
def test_the_one_that_stops_turns_late_then_lost_whatever_the_logs_clock_says(now):
    live, states = fleet(270, now, beats(W3, 30, 255)), []
    for until in (320, 326, 365, 371):
        live.play("/c.log", FLEET, until)
        states.append([member(live.snapshot, one).state for one in (W1, W2, W3)])
    assert states == [["alive", "alive", third] for third in ("alive", "late", "late", "lost")]
    assert (member(live.snapshot, W3).consecutive, value(live.snapshot, measures.LOSSES)) == (2, 0)
    live.play("/c.log", FLEET, 378)
    assert value(live.snapshot, measures.LOSSES) == 1
    assert live.snapshot.incidents[-1].wall == pytest.approx(now + 367.5, abs=1)


def test_a_shipper_that_was_away_charges_nobody_for_its_backlog():
    live = fleet()
    live.now += 4000
    live.mark(behind=("/c.log",))
    live.write("/c.log", text([line for line in FLEET if 300 <= line[0] < 2000]))
    live.wait(200, behind=("/c.log",))
    live.write("/c.log", text([line for line in FLEET if 2000 <= line[0] < 4500]))
    live.wait(2)
    assert (story(live.snapshot), value(live.snapshot, measures.MISSES)) == ([], 0)


@pytest.mark.parametrize(
    ("mark", "reason"), [({"closing": True}, "cluster_closed"), ({"unreadable": ("/c.log",)}, "log_not_arriving")]
)
def test_a_closed_shipper_or_an_unreadable_log_leaves_members_unobserved(mark, reason):
    live = fleet()
    live.wait(1 if "closing" in mark else 600, **mark)
    assert (verdict(live.snapshot, W1), story(live.snapshot)) == (("unobserved", reason), [])


def test_another_shipper_on_the_host_vouches_for_nothing_of_this_one():
    live = fleet()
    live.engine.apply(Mark(cluster="default", origin="head", shipper="other", at=live.now + 600))
    assert story(live.snapshot) == []


def test_a_shippers_clock_that_is_set_ahead_is_not_time_passing():
    live = fleet()
    live.engine.apply(Mark(cluster="default", origin="head", shipper="head", at=live.now + 86400), live.now + 1)
    assert story(live.snapshot) == []
    assert live.snapshot.shippers[0].skew == 86399


def test_lost_bytes_are_counted_once_and_charged_to_nobody():
    live = fleet()
    live.now += 600
    for _ in range(2):
        live.offsets.pop(("head", "/c.log", "next"), None)
        live.write("/c.log", text(beats(W1, 900, 900)), generation="next", lost=1234)
    live.wait(10)
    assert (story(live.snapshot), value(live.snapshot, measures.LOST_BYTES)) == ([], 1234)


def test_a_jump_in_offsets_is_lost_bytes_too():
    live = fleet()
    live.offsets["head", "/c.log", "g"] += 77
    live.write("/c.log", text(beats(W1, 900, 900)))
    assert (story(live.snapshot), value(live.snapshot, measures.LOST_BYTES)) == ([], 77)


def test_a_dead_controller_is_one_incident_and_its_workers_are_unobserved():
    live = fleet()
    live.wait(600)
    assert story(live.snapshot) == [("lost", "controller", 337.5, None)]
    assert verdict(live.snapshot, W1) == ("unobserved", "observer_down")
    assert (value(live.snapshot, measures.MISSES), value(live.snapshot, measures.LOSSES, "fastchat_controller")) == (
        0,
        1,
    )


def test_a_controller_in_a_new_pod_takes_over_its_workers():
    live = fleet()
    del live.hosts["head"]
    live.play("/c.log", [lines.started(320), *beats(W1, 330, 900)], until=900, host="new")
    assert verdict(live.snapshot, "controller") == verdict(live.snapshot, W1) == ("alive", None)
    assert member(live.snapshot, W1).heartbeats == 7 + 13
    assert {one.id: one.status for one in live.snapshot.shippers} == {"head": "gone", "new": "running"}


def test_a_goodbye_that_arrives_within_the_wait_keeps_the_loss_counter_still():
    evicted = lines.fastchat(299, f"Remove stale worker: {W3}")
    live = fleet(301, more=[*beats(W3, 30, 255), evicted])
    assert verdict(live.snapshot, W3) == ("lost", "evicted")
    live.write("/w.log", text([lines.worker_started(0, W3), lines.stopping(298)]), host="gpu")
    live.play("/c.log", FLEET, 600)
    assert (verdict(live.snapshot, W3), value(live.snapshot, measures.LOSSES)) == (("left", "shutdown"), 0)


@pytest.mark.parametrize("stray", [10**8, -(10**8), 5 * 86400, 4 * 10**10])
@pytest.mark.parametrize("line", [lines.access, lambda at: lines.registered(at, W1)])
def test_one_line_with_a_wild_date_marks_nobody_lost(stray, line):
    before, after = text([one for one in FLEET if one[0] < 300]), text([one for one in FLEET if 300 <= one[0] < 900])
    assert story(fold(before + line(stray)[1] + after)) == []
    live = fleet(now=T0)
    live.write("/c.log", line(stray)[1])
    live.play("/c.log", FLEET, 900)
    assert story(live.snapshot) == []
    assert live.snapshot.clock == pytest.approx(T0 + 900, abs=2)


def test_a_clock_that_steps_back_hides_no_later_loss():
    shifted = [*beats(W1, -28800, -28000), *beats(W2, -28785, -28600)]
    snapshot = fold(text(FLEET) + text(shifted))
    assert [one[:2] for one in story(snapshot)] == [("late", W2), ("lost", W2)]
    assert value(snapshot, measures.CLOCK_STEPS) == 1


def test_the_hour_that_occurs_twice_is_no_step():
    def written(minute):
        hour = 1 if minute < 120 else 2
        return f"2025-11-02 {hour:02}:{minute % 60:02}:00 | INFO | controller | Receive heart beat. {W1}\n"

    snapshot = fold("".join(map(written, range(30, 150))), zone="America/New_York")
    assert (snapshot.clock - snapshot.start, story(snapshot)) == (119 * 60, [])
    assert value(snapshot, measures.CLOCK_STEPS) == 0


def test_glog_crosses_new_year():
    timed_out = "W{} 24873 monitor.cc:48] Client timed out: {}\n".format
    snapshot = fold(timed_out("1231 23:59:59.000000", A) + timed_out("0101 00:00:01.000000", B), year=2018)
    assert [one.start for one in snapshot.incidents] == [1546300799, 1546300801]


def head(until, gcs_until=9000, monitor_until=9000, more=()):
    live = Live()
    gcs, monitor = [*lines.gcs(0, gcs_until), *more], lines.ticks(2, monitor_until, demands=["{'CPU': 1.0}"])
    for now in range(0, until, 5):
        for path, log in (("/gcs_server.out", gcs), ("/monitor.log", monitor)):
            if due := text([line for line in log if now <= line[0] < now + 5]):
                live.write(path, due)
        live.wait(5, 5)
    return live


def test_an_hour_of_marks_after_a_clean_shutdown_raises_nothing():
    live = head(200, 120, 150, [lines.gcs_stopped(155)])
    live.wait(3600, 10)
    snapshot = live.snapshot
    assert (story(snapshot), snapshot.status, value(snapshot, measures.MISSES)) == ([], "closed", 0)
    assert verdict(snapshot, "gcs") == verdict(snapshot, "autoscaler") == ("left", "shutdown")
    assert [one.outcome for one in snapshot.demands] == ["abandoned"]
    assert value(snapshot, measures.SCALING_LAG) == value(snapshot, measures.WINDOW_LAG) == 0
    assert all(one.departed for one in snapshot.members)


def test_a_silent_autoscaler_is_late_after_30_s_and_lost_after_5_minutes():
    snapshot = head(500, monitor_until=102).snapshot
    assert story(snapshot) == [("late", "autoscaler", 132, 402), ("lost", "autoscaler", 402, None)]
    assert value(snapshot, measures.LOSSES, "ray_autoscaler") == 1
    assert [(one.outcome, one.lag) for one in snapshot.demands] == [("abandoned", pytest.approx(400, abs=0.1))]


def test_a_silent_gcs_is_late_after_90_s_and_its_nodes_are_unobserved():
    snapshot = head(500, gcs_until=120).snapshot
    assert story(snapshot) == [("late", "gcs", 210, 420), ("lost", "gcs", 420, None)]
    assert verdict(snapshot, A) == ("unobserved", "observer_down")


def test_a_gcs_that_nodes_cannot_reach_is_one_loss_and_silences_the_autoscaler():
    live = head(135, 120, 130)
    broken = [
        lines.raylet(at, f"Connection to the node was broken, reconnecting. node_id={'0' * 56}")
        for at in range(134, 192, 2)
    ]
    gave_up = lines.raylet(194, "Failed to connect to GCS within 60 seconds.", "E")
    live.write("/raylet.out", lines.raylet_started(1, A)[1], host="node")
    live.played = 134
    live.play("/raylet.out", [*broken, gave_up], 900, host="node")
    snapshot = live.snapshot
    assert story(snapshot) == [("unreachable", "gcs", 134, None), ("lost", "gcs", 194, None)]
    assert (value(snapshot, measures.LOSSES), verdict(snapshot, "autoscaler")) == (1, ("unobserved", "observer_down"))


def test_a_node_that_dies_takes_its_shipper_along():
    live = head(100, more=lines.death(30, A))
    for host, node in (("dead", A), ("alive", B)):
        live.write("/raylet.out", lines.raylet_started(1, node)[1], host=host)
    assert {one.id: one.status for one in live.snapshot.shippers} == {
        "head": "running",
        "dead": "gone",
        "alive": "running",
    }
    assert value(live.snapshot, measures.LOSSES) == 1


def test_what_was_there_before_holter_is_history():
    live = Live(T0 + 86400)
    live.write("/gcs_server.out", text(lines.gcs(0, 120) + lines.death(130, A)), modified=T0 + 142)
    live.wait(400, 10)
    assert live.snapshot.status == "history"
    assert {(one.member, one.wall) for one in live.snapshot.incidents} == {(A, None), ("gcs", None)}


def test_a_checkpoint_in_the_midst_of_trouble_changes_nothing():
    ahead, restarted = (fleet(330, more=beats(W3, 30, 255)) for _ in range(2))
    for until in range(335, 420, 5):
        restarted.engine = reloaded(restarted.engine)
        for live in (ahead, restarted):
            live.play("/c.log", FLEET, until)
        assert restarted.snapshot == ahead.snapshot
