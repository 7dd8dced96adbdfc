"""The last line that showed something to be alive. It becomes evidence only if a silence follows."""

import re
from typing import Any, Protocol

from msgspec import Struct

from holter_core.snapshot import Evidence
from holter_streams.limits import EVIDENCE_CHARACTERS


class Line(Protocol):
    """The line at hand in a scan."""

    time: float
    match: re.Match[bytes] | None
    """It begins at the newline before the line."""

    def buffer_at(self) -> tuple[str, int]: ...

    def evidence(self) -> Evidence: ...


class Sighted(Struct, kw_only=True, omit_defaults=True, gc=False):
    line: bytes = b""
    file: str = ""
    offset: int = 0
    match: Any = None
    """During a scan, a match that begins at the newline before a later line; `offset` is then its buffer's.
    Nearly every line is soon outdated, so only those still here when the scan ends are cut out."""

    def sight(self, line: bytes, file: str, offset: int) -> None:
        self.line, self.file, self.offset, self.match = line[:EVIDENCE_CHARACTERS], file, offset, None

    def pin(self) -> None:
        if match := self.match:
            self.line, self.match = match[0].split(b"\n", 2)[1][:EVIDENCE_CHARACTERS], None
            self.offset += match.start() + 1

    def evidence(self, time: float, origin: str) -> Evidence:
        self.pin()
        return Evidence(time, self.file, self.offset, self.line.decode(errors="replace").strip(), origin)
