"""The garbage collector's settings for every command that holds an engine."""

import gc


def collect_seldom() -> None:
    """Modules, state and snapshots are a great many objects that never become cyclic garbage. With Python's defaults,
    searching them again and again doubles a checkpoint's cost, and a snapshot's grows faster than its members."""
    gc.freeze()
    gc.set_threshold(100_000, 20, 100)
