"""Makes the fixtures of what travels through Kafka: `python -m tests.pipeline.formats`.

Once a version is released its fixtures are never made again, since they stand for what users have stored.
"""

from pathlib import Path

from holter_core import records, updates
from holter_core.records import Chunk, Mark, Reading, Tick
from holter_core.rules import HeartbeatRule, WaitRule
from holter_streams.app.partition import Partition
from tests.support.logs import RECORDED

FOLDER = Path(__file__).parents[1] / "data" / "formats"
AT = 1_800_000_000.0
RUNS = {"ray": "ray-2.61.0-faults-a", "scaling": "ray-2.61.0-scale-a-v1", "chat": "fastchat-kill-one"}

_SENDER = {"cluster": "prod", "origin": "head", "shipper": "head-1", "at": AT}
RECORDS = {
    "chunk": Chunk(
        **_SENDER,
        path="/logs/app.log",
        generation="5f1c",
        offset=4096,
        data=b"2027-01-15 08:00:00 beat from a\n\xff",
        file="/logs/app.log.1",
        modified=AT - 1,
        lost=12,
        reading=Reading(
            "Europe/Paris",
            2027,
            45.0,
            (HeartbeatRule("beat", r"(?P<time>\S+ \S+) beat from (?P<member>\S+)", 30.0),),
            (WaitRule("job", r"(?P<time>\S+) queued (?P<key>\S+)", r"(?P<time>\S+) started (?P<key>\S+)"),),
        ),
    ),
    "mark": Mark(**_SENDER, period=15.0, behind=("/logs/a",), unreadable=("/logs/b",), gone=("/logs/c",), closing=True),
    "tick": Tick(AT, 21600.0),
}


def halves():
    """The recorded runs as two lists of records, with every file cut in the middle of a line."""
    first, second = [], []
    for cluster, run in RUNS.items():
        sender = {"cluster": cluster, "origin": "head", "shipper": "head-1", "at": AT}
        for path in sorted((RECORDED / run / "logs").iterdir()):
            if path.suffix in (".out", ".log"):
                data = path.read_bytes()
                cut = len(data) * 3 // 5
                source = {"path": f"/logs/{path.name}", "generation": "1"}
                first.append(Chunk(**sender, **source, offset=0, data=data[:cut]))
                second.append(Chunk(**sender, **source, offset=cut - 10, data=data[cut - 10 :]))
        first.append(Mark(**sender))
        second.append(Mark(**sender, finished=True))
    return first, second


def fold(partition, some):
    for record in some:
        partition.fold(partition.progress.offset, AT, records.encode(record))
    return partition


def main():
    for name, record in RECORDS.items():
        (FOLDER / f"record-{name}-v1.bin").write_bytes(records.encode(record))
    first, second = halves()
    partition = fold(Partition(0, 12, 300), first)
    (FOLDER / "checkpoint-v1.bin").write_bytes(partition.seal())
    fold(partition, second)
    snapshot = updates.encode_cluster(partition.version, partition.engine.snapshot("ray"))
    (FOLDER / "snapshot-cluster-v1.bin").write_bytes(snapshot)
    (FOLDER / "snapshot-partition-v1.bin").write_bytes(updates.encode_partition(partition.update()))


if __name__ == "__main__":
    main()
