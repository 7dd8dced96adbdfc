"""Settings that the commands hand to the stages."""

from dataclasses import dataclass, field
from pathlib import Path

from holter_core.rules import HeartbeatRule, WaitRule

DEFAULT_WINDOW = 300.0
DEFAULT_CLUSTER_EXPIRY = 6 * 3600.0


@dataclass(frozen=True)
class Logs:
    """Which logs to read, and how."""

    paths: tuple[str, ...]
    cluster: str = "default"
    origin: str = "localhost"
    zone: str = "UTC"
    year: int | None = None
    interval: float | None = None
    user_logs: bool = False
    """In a Ray folder, also read what users' code printed: `worker-*` and `job-driver-*`."""
    exclude: tuple[str, ...] = ()
    redact: tuple[str, ...] = ()
    heartbeats: tuple[HeartbeatRule, ...] = ()
    waits: tuple[WaitRule, ...] = ()


@dataclass(frozen=True)
class Server:
    """Where and how to serve HTTP."""

    host: str = "127.0.0.1"
    port: int = 24750
    tls_cert: Path | None = None
    tls_key: Path | None = None
    token: str | None = field(default=None, repr=False)
