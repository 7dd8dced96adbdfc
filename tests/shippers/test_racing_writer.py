"""Python's own rotating handler, in another process, rotating as fast as it can while the follower reads."""

import sys

import pytest

from tests.shippers.rig import line

pytestmark = pytest.mark.integration

WRITER = """
import gzip, logging.handlers, os, sys, time
from pathlib import Path

def pack(source, target):
    Path(target).write_bytes(gzip.compress(Path(source).read_bytes()))
    os.remove(source)

log, lines, way = sys.argv[1:]
handler = logging.handlers.RotatingFileHandler(log, maxBytes=4000, backupCount=100)
if way == "gzip":
    handler.namer, handler.rotator = lambda name: name + ".gz", pack
for text in Path(lines).read_text().splitlines():
    handler.emit(logging.makeLogRecord({"msg": text}))
    time.sleep(0.0002)
"""


@pytest.mark.parametrize("way", ["rename", "gzip"])
def test_every_line_arrives_once_and_in_order(rig, spawn, tmp_path, way):
    rig.written = b"".join(map(line, range(4000)))
    (lines := tmp_path / "lines").write_bytes(rig.written)
    rig.start()
    writer = spawn(sys.executable, "-c", WRITER, rig.log, lines, way)
    while writer.running:
        rig.clock.now += 0.3
        rig.poll()
    assert writer.wait() == 0
    rig.assert_exact()
