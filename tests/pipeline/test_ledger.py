"""The exporter's choice among updates that arrive in any order."""

import itertools

import pytest

from holter_core import updates
from holter_core.errors import CorruptDataError
from holter_core.snapshot import PartitionHealth, Snapshot
from holter_core.updates import PartitionUpdate, Version
from holter_exporters.board import Board
from holter_exporters.ledger import Ledger


def cluster(offset, name, time=100):
    return updates.encode_cluster(Version(time, offset), Snapshot(name, "live", observed=offset))


def roll(offset, *names, time=100, partition=0):
    health = PartitionHealth(partition, processed=offset)
    return updates.encode_partition(PartitionUpdate(Version(time, offset), health, frozenset(names)))


class Exporter:
    def __init__(self):
        self.board = Board()
        self.board.ready = True
        self.ledger = Ledger(self.board)

    def take(self, *values, partition=0):
        for value in values:
            self.ledger.enter(partition, value)
            self.ledger.post()
        return self.shown()

    def shown(self):
        return {snapshot.name: snapshot.observed for snapshot in self.board.moment().snapshots}


def test_the_highest_version_wins_and_a_removed_cluster_stays_removed_in_every_order():
    history = [cluster(1, "kept"), cluster(1, "gone"), roll(1, "kept", "gone"), cluster(5, "kept"), roll(7, "kept")]
    for order in itertools.permutations(history):
        exporter = Exporter()
        assert exporter.take(*order) == {"kept": 5}
        assert [health.processed for health in exporter.board.moment().partitions] == [7]


def test_a_cluster_that_returns_after_its_removal_is_shown_in_every_order():
    for order in itertools.permutations([cluster(1, "job"), roll(2), cluster(3, "job")]):
        assert Exporter().take(*order) == {"job": 3}


def test_a_new_topic_s_low_offsets_supersede_the_old_topic_s_high_ones():
    exporter = Exporter()
    exporter.take(cluster(900, "a"), cluster(900, "b"), roll(900, "a", "b"))
    assert exporter.take(cluster(2, "a", time=200), roll(2, "a", time=200)) == {"a": 2}


def test_clusters_move_or_go_when_the_partitions_become_fewer():
    exporter = Exporter()
    exporter.take(cluster(9, "moves"), cluster(9, "goes"), roll(9, "moves", "goes", partition=1), partition=1)
    exporter.take(cluster(1, "moves", time=200))
    exporter.ledger.expect(1)
    exporter.ledger.post()
    assert exporter.shown() == {"moves": 1}
    assert [health.partition for health in exporter.board.moment().partitions] == [0]


def test_one_partition_s_update_removes_nothing_of_another():
    exporter = Exporter()
    exporter.take(cluster(1, "a"))
    assert exporter.take(roll(9, partition=1), partition=1) == {"a": 1}
    with pytest.raises(CorruptDataError):
        exporter.take(roll(9, partition=1), partition=0)
