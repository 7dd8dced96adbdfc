"""Hostile input, through the real command, under caps on memory and CPU time."""

import json
import random
import resource
import subprocess
import sys

import pytest
import zstandard

from holter_core import records
from holter_core.errors import CorruptDataError
from holter_streams import limits
from tests.engine import lines
from tests.engine.lines import W1, W2, beats, text

pytestmark = pytest.mark.integration

MEMORY = 768 * 2**20
CPU_SECONDS = 100
BEFORE, AFTER = (text(beats(W1, start, start + 449) + beats(W2, start + 9, start + 449)).encode() for start in (0, 450))


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


def report(tmp_path, parts, *options):
    with (log := tmp_path / "controller.log").open("wb") as file:
        file.writelines(parts)
    command = [sys.executable, "-m", "holter", "report", "--format", "json", "--timezone", "UTC", *options, log]
    result = subprocess.run(command, capture_output=True, preexec_fn=capped)
    log.unlink()
    assert result.returncode == 0, result.stderr[-500:]
    assert b"Holter failed" not in result.stdout
    return json.loads(result.stdout)["clusters"][0]


def assert_unharmed(cluster):
    assert [(one["state"], one["heartbeats"]) for one in cluster["members"] if one["id"] in (W1, W2)] == [
        ("alive", 20)
    ] * 2
    assert cluster["incidents"] == []


def hits(cluster, limit):
    return f'"limit": "{limit}"' in json.dumps(cluster)


def test_a_line_of_500_mb(tmp_path):
    cluster = report(tmp_path, [BEFORE, *[b"x" * 10**6] * 500, b"\n", AFTER])
    assert_unharmed(cluster)
    assert hits(cluster, "line_bytes")


JUNK = {
    "binary": lambda: random.Random(1).randbytes(20 * 10**6),
    "nuls": lambda: b"\0" * 50 * 10**6,
    "nested json": lambda: b"\n".join(
        start + b"[" * 100_000 for start in (b'{"log":', b'{"asctime":"2025-03-04 10:07:00,000","a":', b'{"event_id":')
    ),
    "near headers": lambda: (
        (b'{"asctime' * 9000 + b"\n" + b"2025-03-04 10:00:00 " * 9000 + b"\n" + b"(" * 99_000 + b"\n") * 20
    ),
    "prefixes": lambda: b"".join(
        b"p%x q | [2025-03-04 10:00:00,000 I 1 1] a.cc:1: x\n" % number for number in range(10**5)
    ),
    "unending partial line": lambda: (b"2025-03-04T10:00:00.000000000Z stdout P " + b"x" * 16000 + b"\n") * 3000,
    "absurd times": lambda: b"".join(
        b"%b | INFO | controller | Register done: http://x, {}\n2025-03-04 10:06:55 | INFO | stdout | x\n" % stamp
        for stamp in (b"9999-12-31 23:59:59", b"0001-01-01 00:00:00", b"2025-13-45 99:99:99", b"1970-01-01 00:00:00")
    ),
}


@pytest.mark.parametrize("kind", JUNK)
def test_junk_in_the_middle_of_a_log(kind, tmp_path):
    cluster = report(tmp_path, [BEFORE, JUNK[kind](), b"\n", AFTER])
    cluster["incidents"] = [one for one in cluster["incidents"] if one["member"] != "http://x"]
    assert_unharmed(cluster)


@pytest.mark.parametrize(
    "line",
    [
        lambda number: lines.fastchat(440, f"Receive heart beat. http://w{number}"),
        lambda number: lines.cpp(440, f"Registering new node. node_id={number:056x} node_address=10.0.0.1"),
        lambda number: lines.fastchat(440, f"no worker: model-{number}"),
    ],
    ids=["workers", "nodes", "models"],
)
def test_a_million_names(line, tmp_path):
    template = line(0xABCDEF)[1].replace("abcdef", "{0:06x}").replace(str(0xABCDEF), "{0}")
    cluster = report(tmp_path, [BEFORE, *(template.format(number).encode() for number in range(10**6))])
    assert len(cluster["members"]) <= limits.MEMBERS + 4
    assert len(cluster["demands"]) <= limits.OPEN_WAITS
    assert hits(cluster, "members") or hits(cluster, "open_waits")


def test_a_pattern_that_would_backtrack(tmp_path):
    rule = "[[heartbeat]]\nname = 'x'\ninterval = 1\npattern = '(?P<time>(a+)+)(?P<member>(a|aa)*)b$'"
    (config := tmp_path / "holter.toml").write_text(rule)
    assert_unharmed(
        report(tmp_path, [BEFORE, (b"a" * 50_000 + b"\n") * 20, AFTER], "--config", config, "--redact", "(a*)*c$")
    )


@pytest.mark.parametrize("states_its_size", [True, False])
def test_a_zstd_bomb_is_refused_unopened(states_its_size):
    packer = zstandard.ZstdCompressor().compressobj(size=2**30 if states_its_size else -1)
    bomb = b"".join(packer.compress(bytes(2**24)) for _ in range(64)) + packer.flush()
    with pytest.raises(CorruptDataError, match="within the limit"):
        records.decode(b"HLTR\x01" + bomb)


def test_a_record_of_deeply_nested_json():
    nested = b"[" * 10**6
    with pytest.raises(CorruptDataError):
        records.decode(b"HLTR\x01" + zstandard.compress(len(nested).to_bytes(4) + nested))
