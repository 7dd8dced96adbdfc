"""What integration tests share. Fixtures (`brokers`, `kafka_args`, `spawn`) are in tests/conftest.py."""

from tests.support.metrics import Page, get, scrape
from tests.support.processes import HOLTER, Process, free_port, missing, need, wait_until
from tests.support.prometheus import Prometheus

__all__ = ["HOLTER", "Page", "Process", "Prometheus", "free_port", "get", "missing", "need", "scrape", "wait_until"]
