"""The real logrotate."""

import shutil
import subprocess

import pytest

from tests.shippers.rig import append
from tests.support import need

pytestmark = pytest.mark.integration


@pytest.fixture
def logrotate(rig, tmp_path):
    program = shutil.which("logrotate", path="/usr/sbin") or need("logrotate")

    def rotate(*directives):
        config = tmp_path / "logrotate.conf"
        config.write_text("\n".join([f'"{rig.log}" {{', "rotate 20", *directives, "}", ""]))
        config.chmod(0o644)
        rig.folder.chmod(0o755)
        subprocess.run([program, "--force", "--state", tmp_path / "status", config], check=True)

    return rotate


@pytest.mark.parametrize("shipper", ["keeps up", "is slow", "is down"])
@pytest.mark.parametrize(
    "directives",
    ["copytruncate", "copytruncate,compress", "create", "create,compress", "nocreate,compress,delaycompress"],
)
def test_counts_are_exact(rig, logrotate, directives, shipper):
    rig.write()
    rig.start(rig.log)
    if shipper == "is down":
        rig.stop()
    for count in (2, 50, 1, 7):
        rig.write(count)
        logrotate(*directives.split(","))
        rig.write(count)
        if shipper == "keeps up":
            rig.run()
    if shipper == "is down":
        rig.start()
    rig.assert_exact()


def test_dated_rotations(rig, logrotate):
    rig.write()
    rig.start(rig.log)
    for day in ("20250130", "20250131", "20250201"):
        rig.write()
        logrotate("copytruncate", "compress", "dateext", f"dateformat -{day}")
    rig.write()
    rig.assert_exact()


def test_a_writer_without_append_leaves_a_hole_that_is_neither_sent_nor_lost(rig, logrotate):
    with rig.log.open("wb", buffering=0) as writer:
        writer.write(rig.lines(5000))
        rig.start()
        for _ in range(2):
            logrotate("copytruncate")
            writer.write(rig.lines())
            rig.run()
    assert rig.log.read_bytes().startswith(bytes(300_000))
    rig.assert_exact()


def test_lines_between_the_copy_and_the_truncation_count_once_if_they_were_read(rig):
    rig.write()
    rig.start()
    shutil.copy(rig.log, rig.rotation(1))
    rig.write()
    rig.run().log.write_bytes(b"")
    rig.write()
    rig.run().start().assert_exact()


def test_a_copy_in_progress_is_not_a_new_file(rig):
    rig.write(100)
    rig.start()
    for start in range(0, len(rig.written), 1000):
        append(rig.rotation(1), rig.written[start : start + 1000])
        rig.run()
    rig.log.write_bytes(rig.lines())
    rig.assert_exact()
