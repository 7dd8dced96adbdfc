"""What version 1 wrote to Kafka can still be read."""

import pytest

from holter_core import records
from holter_exporters.board import Board
from holter_exporters.ledger import Ledger
from holter_exporters.metrics import MetricsPage
from holter_streams.app.partition import Partition, open_checkpoint
from tests.pipeline.formats import AT, FOLDER, RECORDS, RUNS, fold, halves
from tests.support import Page


@pytest.mark.parametrize("name", RECORDS)
def test_a_version_1_record_opens(name):
    assert records.decode((FOLDER / f"record-{name}-v1.bin").read_bytes()) == RECORDS[name]


def test_a_version_1_checkpoint_taken_mid_run_continues_to_the_right_end():
    first, second = halves()
    restored = Partition(0, 12, 300, open_checkpoint((FOLDER / "checkpoint-v1.bin").read_bytes()))
    assert restored.progress.offset == len(first)
    midway = {name: restored.engine.snapshot(name) for name in RUNS}
    fold(restored, second)

    uninterrupted = fold(Partition(0, 12, 300), first + second)
    for name in RUNS:
        ended, expected = restored.engine.snapshot(name), uninterrupted.engine.snapshot(name)
        assert midway[name].members and midway[name].members != ended.members
        for rows in ("members", "incidents", "demands", "launches", "scale_downs"):
            assert getattr(ended, rows) == getattr(expected, rows), (name, rows)
    workers = [member for member in restored.engine.snapshot("chat").members if member.role == "fastchat_worker"]
    assert sorted((member.state, member.heartbeats) for member in workers) == [("alive", 15), ("lost", 7)]


def test_version_1_snapshots_are_served():
    board = Board(clock=lambda: AT)
    board.ready = True
    ledger = Ledger(board)
    for kind in ("cluster", "partition"):
        ledger.enter(0, (FOLDER / f"snapshot-{kind}-v1.bin").read_bytes())
    ledger.post()
    page = Page(MetricsPage().render(board.moment()).decode())
    assert len(page.states(holter_cluster="ray", role="ray_node")) == 5
    assert page.value("holter_member_losses_total", holter_cluster="ray", role="ray_node") == 2
    assert page.value("holter_partition_processed_timestamp_seconds") == AT
