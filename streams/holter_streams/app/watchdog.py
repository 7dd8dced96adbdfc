"""Tells a worker that has stopped consuming from one that waits for its broker.

It counts rounds of ticks, not seconds, so that a worker that was frozen is not blamed for the time.
"""

from collections.abc import Collection

STALL_ROUNDS = 30


class StalledError(Exception):
    """The broker is well and the worker makes no progress. A new process is the only sure cure."""


class Watchdog:
    def __init__(self) -> None:
        self._unread_ticks: dict[int, int] = {}
        self._rounds_outside = 0
        self._rounds_mute = 0

    def consumed(self, partition: int) -> None:
        self._unread_ticks.pop(partition, None)

    def ticked(self, partition: int) -> None:
        """The broker has acknowledged a tick, so there is something to consume."""
        self._rounds_mute = 0
        self._unread_ticks[partition] = count = self._unread_ticks.get(partition, 0) + 1
        if count > STALL_ROUNDS:
            raise StalledError(f"the broker takes records for partition {partition}, but none has been consumed")

    def assigned(self, partitions: Collection[int]) -> None:
        self._rounds_outside = 0
        self._unread_ticks = {number: count for number, count in self._unread_ticks.items() if number in partitions}

    def outside_group(self) -> None:
        """The broker answered in this round, and the worker has no place in the group."""
        self._rounds_outside += 1
        if self._rounds_outside > STALL_ROUNDS:
            raise StalledError(
                "the broker answers, but this worker cannot join its consumer group (has it Read on it?)"
            )

    def cannot_write(self) -> None:
        """The broker answered in this round, and took none of the worker's ticks."""
        self._rounds_mute += 1
        if self._rounds_mute > STALL_ROUNDS:
            raise StalledError("the broker answers, but takes none of this worker's records")

    def broker_away(self) -> None:
        self._rounds_outside = self._rounds_mute = 0
        self._unread_ticks.clear()
