"""Timestamps as FastChat and Ray write them."""

import time
from functools import lru_cache


@lru_cache(maxsize=8)
def seconds(instant: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(instant))


def milliseconds(instant: float) -> str:
    whole, fraction = divmod(round(instant * 1000), 1000)
    return f"{seconds(whole)},{fraction:03}"
