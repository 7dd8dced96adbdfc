"""`holter demo`: the whole story on a stepped clock, and the command as a real process."""

import re
import signal
import subprocess
import time
from contextlib import closing
from typing import NamedTuple

import click
import pytest

from holter import local
from holter.simulator import performance, story
from holter_exporters.metrics import MetricsPage
from tests.support import HOLTER, Page, free_port, get, scrape, wait_until


class Show:
    """The demo, through the real shipper and engine, on a clock that the test steps."""

    def __init__(self, folder):
        self.start = self.now = float(int(time.time()))
        self.said = []
        self.performance = performance.Performance(
            folder, self.start, lambda text: self.said.append(click.unstyle(text))
        )
        self.pipeline = local.Pipeline(self.performance.logs, clock=lambda: self.now)

    def close(self):
        self.pipeline.close()

    def step(self):
        self.now += 0.5
        self.performance.advance(self.now)
        while self.pipeline.step() == 0:
            pass

    def play(self, seconds):
        for _ in range(int(2 * seconds)):
            self.step()

    def page(self):
        return Page(MetricsPage().render(self.pipeline.board.moment()).decode())

    def snapshots(self):
        return {snapshot.name: snapshot for snapshot in self.pipeline.board.moment().snapshots}


class Shown(NamedTuple):
    cue: str
    value: float


@pytest.fixture
def show(tmp_path):
    with closing(Show(tmp_path)) as show:
        yield show


def looked_at(page, cue):
    cluster, name, labels = re.search(r"(demo-\w+)\n.*\n *Look at (\w+)(.*)", cue).groups()
    return page.value(name, holter_cluster=cluster, **dict(re.findall(r'(\w+)="(.*?)"', labels)))


def test_each_cue_names_a_series_that_shows_it_within_two_seconds(show):
    shown = []
    while show.now <= show.start + story.LENGTH:
        show.step()
        if new := show.said[len(shown) :]:
            show.play(2)
            shown += [Shown(cue, looked_at(show.page(), cue)) for cue in new]

    expected = [
        ("Work waits", pytest.approx(2, abs=1.5)),
        ("launch fails", 1),
        ("it is late", 1),
        ("wakes", 2),
        ("died", 1),
        ("slow scale-up is done", pytest.approx(65, abs=5)),
        ("it is lost", 1),
        ("scaled down", 2),
        ("That is all", 7),
    ]
    assert [one.value for one in shown] == [value for _, value in expected]
    assert all(words in one.cue for one, (words, _) in zip(shown, expected, strict=True))


def test_it_raises_what_it_says_and_nothing_more(show):
    show.play(story.LENGTH)
    ray, fleet = show.snapshots()[story.RAY], show.snapshots()[story.FASTCHAT]
    near_miss, killed = show.performance.story.cluster.nodes[1:3]

    def kinds(snapshot, member):
        return {str(incident.kind) for incident in snapshot.incidents if incident.member == member}

    states = {member.id: member.state for member in ray.members}
    assert (states[near_miss.id], kinds(ray, near_miss.id)) == ("alive", {"late"})
    assert (states[killed.id], kinds(ray, killed.id) - {"unreachable"}) == ("lost", {"late", "lost"})
    others = [incident.kind for incident in ray.incidents if incident.member not in (near_miss.id, killed.id)]
    assert others == ["launch_failed"]
    launches = sorted((one.node_type, one.outcome, one.failed_attempts) for one in ray.launches)
    assert launches == [("cpu", "ready", 0), ("cpu", "ready", 0), ("gpu", "ready", 2)]
    slow = next(launch for launch in ray.launches if launch.node_type == "cpu")
    assert max(slow.phases.values()) > slow.lag / 2
    assert [one.nodes for one in ray.scale_downs if one.reason == "idle"] == [2]
    dead = show.performance.story.fleet.workers[1].address
    assert [(incident.kind, incident.member) for incident in fleet.incidents] == [("late", dead), ("lost", dead)]


def test_afterwards_the_clusters_stay_healthy_and_their_logs_are_rotated(show, tmp_path, monkeypatch):
    monkeypatch.setattr(performance, "ROTATE_BYTES", 60_000)
    show.play(story.LENGTH)
    incidents = {name: len(snapshot.incidents) for name, snapshot in show.snapshots().items()}
    states, cues = show.page().states(), len(show.said)

    show.play(400)

    page = show.page()
    assert {name: len(snapshot.incidents) for name, snapshot in show.snapshots().items()} == incidents
    assert (page.states(), len(show.said)) == (states, cues)
    assert page.value("holter_cluster_state", state="live") == 2
    assert page.value("holter_scaling_lag_seconds") == page.value("holter_log_lost_bytes_total") == 0
    workers = show.performance.story.fleet.workers
    beats = page.value("holter_heartbeats_total", role="fastchat_worker")
    assert beats == pytest.approx(sum(worker.heartbeats for worker in workers), abs=len(workers) / 2)
    assert (tmp_path / story.FASTCHAT / "controller.log.1").exists()
    assert max(path.stat().st_size for path in tmp_path.rglob("*")) < 100_000


@pytest.mark.integration
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_it_serves_until_stopped_and_leaves_nothing(ending, spawn, tmp_path):
    demo = spawn(*HOLTER, "demo", "--listen", "127.0.0.1:0", env={"TMPDIR": str(tmp_path), "TZ": "Asia/Tokyo"})
    url = wait_until(lambda: re.search(r"Metrics: +(\S+)/metrics", demo.output), "where to look")[1]
    wait_until(lambda: scrape(url).value("holter_cluster_state", state="live") == 2, "two live clusters")

    assert set(scrape(url).states().values()) == {"alive"}
    assert "<html" in get(f"{url}/")
    assert list(tmp_path.iterdir())
    demo.signal(ending)
    assert demo.wait() == 0
    assert not list(tmp_path.iterdir())
    assert "Traceback" not in demo.output


@pytest.mark.integration
def test_write_to_only_writes_logs(spawn, tmp_path):
    folder, port = tmp_path / "new", free_port()
    demo = spawn(*HOLTER, "demo", "--write-to", folder, "--listen", f"127.0.0.1:{port}")
    wait_until(lambda: "Writing the logs" in demo.output)
    assert {path.name for path in folder.iterdir()} == {story.RAY, story.FASTCHAT}

    log = folder / story.FASTCHAT / "controller.log"
    size = log.stat().st_size
    wait_until(lambda: log.stat().st_size > size, "the log to grow")
    with pytest.raises(OSError, match="refused"):
        scrape(f"http://127.0.0.1:{port}")
    assert demo.stop() == 0
    assert log.exists()


@pytest.mark.integration
def test_a_folder_that_cannot_be_made_is_a_clear_error(tmp_path):
    (tmp_path / "file").touch()
    ran = subprocess.run(
        [*HOLTER, "demo", "--write-to", tmp_path / "file" / "logs"], capture_output=True, text=True, timeout=90
    )

    assert ran.returncode == 2
    assert "cannot write the demo's logs" in ran.stderr
    assert "Traceback" not in ran.stderr
