"""Keeps recurring work within a share of one core."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class Pace:
    def __init__(self, share: float, shortest: float, longest: float) -> None:
        self._share = share
        self._shortest = shortest
        self._longest = longest
        self._spent = 0.0

    @contextmanager
    def charged(self) -> Iterator[None]:
        """Wrap work that does not await."""
        began = time.thread_time()
        try:
            yield
        finally:
            self._spent += time.thread_time() - began

    def rest(self) -> float:
        """Seconds to wait, for what was charged since the last rest."""
        spent, self._spent = self._spent, 0.0
        return min(max(self._shortest, spent / self._share - spent), self._longest)
