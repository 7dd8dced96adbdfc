import random
from pathlib import Path

import pytest

from holter_core.redaction import Redactor
from holter_core.settings import Logs
from holter_shippers import cursor, finished
from tests.shippers.rig import Receiver, append, line

BASE64 = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7Example0nly+"
# Each secret is between guillemets.
SECRETS = [
    "['monitor.py', '--redis-password=«s3,cr)et»', '--monitor-ip=10.0.0.1']",
    "ray start --redis-password «5241590000000000» --port 6379",
    "['--redis-password', '«two words»', '--port']",
    "Namespace(redis_password='«it\\'s»', port=1)",
    "Namespace(api_keys=[«'one', 'two'»], port=1)",
    "RayParams(password=«1234», port=1)",
    "{'env_vars': {'HF_TOKEN': '«abc def»', 'WANDB_API_KEY': '«0123abcd»'}}",
    '{"accessKey":"«abc»","client_secret": "«a\\"b»","port":1}',
    '{"log":"{\\"password\\": \\"«hunter2»\\"}\\n","stream":"stdout"}',
    '{"log":"RAY_AUTH_TOKEN=«0123456789»\\n","stream":"stdout"}',
    "AWS_SECRET_ACCESS_KEY=«wJalr/K7MDENG+bPx» AWS_REGION=us-east-1",
    "export OPENAI_API_KEY=«abc123»; echo",
    "db_passwd: «hunter2»",
    "Password:«hunter2»",
    "passphrase = «hunter2»",
    "x-api-key: «abc123»",
    "GET /v1/models?token=«abcdef12» HTTP/1.1",
    "Authorization: Bearer «abc.DEF-123_456»",
    "'authorization': 'Basic «dXNlcjpwYXNz»'",
    "redis://:«hunter2»@10.0.0.1:6379",
    "cloning https://me:«p@ss:w0rd»@example.com/repo.git",
    "as AKIA«IOSFODNN7EXAMPLE» and ASIA«IOSFODNN7EXAMPLE»",
    "login with hf_«abcdefghijklmnopqrstuvwxyzABCDEFGH» failed",
    "Incorrect key provided: sk-«proj-abcdefghijklmnopqrstuvwx».",
    "cookie eyJ«hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjMifQ.c2ln» expired",
    f"-----BEGIN RSA PRIVATE KEY-----\n«{BASE64}»\n«{BASE64}»\n«c2hvcnQ=»\n-----END RSA PRIVATE KEY-----",
    f"a | -----BEGIN PRIVATE KEY-----\r\na | «{BASE64}»\r\na | «c2hvcnQ=»\r\na | -----END PRIVATE KEY-----",
    f'"pem": "-----BEGIN PRIVATE KEY-----\\n«{BASE64}»\\n«c2hvcnQ=»\\n-----END PRIVATE KEY-----\\n"',
]
INNOCENT = [
    "Started worker process with pid 331, the token is 0",
    "worker(s) with pid 284, the token 0",
    "--startup-token=12 --node-ip-address=10.0.0.1",
    "redis_password has been deprecated.",
    "['--redis-password=', '--port=1'] redis_password=None, use_auth_token=True, token: null",
    "ray start --redis-password --port 1",
    "max_new_tokens=256, eos_token='</s>', pad_token='[PAD]', pad_token_id=0, tokenizer=llama",
    "Receive heart beat. http://token:21002 http://model-secret:21002/a@b",
    "Demands: {'token': 1.0}: 1+ pending tasks/actors",
    "ssh ubuntu@10.0.0.1 via ssh://ubuntu@10.0.0.1:22 cache_key=abc",
    "task-abcdefghijklmnopqrstuvwxyz hf_hub_download disk-0123456789012345678901234",
    "Bearer authentication failed. Basic configuration done",
    '{"secret": {"name": "x"}}',
    "expected -----BEGIN PRIVATE KEY----- here\nbut found nothing\n" + "ab12" * 14,
]


def both(marked):
    parts = marked.replace("»", "«").split("«")
    masked = "".join("*" * len(part) if number % 2 else part for number, part in enumerate(parts))
    return ("".join(parts) + "\n").encode(), (masked + "\n").encode()


@pytest.mark.parametrize("marked", SECRETS + INNOCENT)
def test_known_kinds_and_nothing_else(marked):
    plain, masked = both(marked)
    assert Redactor().mask(plain) == masked


def test_recorded_logs_lose_only_their_password():
    changed = []
    for file in (Path(__file__).parents[1] / "data" / "recorded").rglob("*"):
        if file.is_file():
            pairs = zip(file.read_bytes().split(), Redactor().mask(file.read_bytes()).split(), strict=True)
            changed += [masked for plain, masked in pairs if plain != masked]
    assert changed == [b"'--redis-password=************',"]


@pytest.mark.parametrize(
    ("pattern", "masked"),
    [
        (r"user=\w+", b"******** id=7\nid=8 caf\xc3\xa9 \xff\n"),
        (r"^id=(\d+)", b"user=bob id=7\nid=* caf\xc3\xa9 \xff\n"),
        (r"(nothing)|café", b"user=bob id=7\nid=8 ***** \xff\n"),
        (r"7\sid", b"user=bob id=*\n**=8 caf\xc3\xa9 \xff\n"),
    ],
)
def test_a_users_pattern_masks_its_match_or_its_first_group(pattern, masked):
    assert Redactor([pattern]).mask(b"user=bob id=7\nid=8 caf\xc3\xa9 \xff\n") == masked


def test_masks_keep_length_and_line_ends_on_junk():
    chance = random.Random(1)
    words = [word for text in SECRETS for word in both(text)[0].replace(b"=", b" = ").split(b" ")]
    for _ in range(2000):
        junk = chance.choice([b"", b" ", b"\n"]).join(chance.choices(words, k=12))
        masked = Redactor().mask(junk)
        assert list(map(len, masked.split(b"\n"))) == list(map(len, junk.split(b"\n")))


@pytest.mark.parametrize("size", [7, 64, 333])
def test_no_cut_between_chunks_lets_a_secret_out(rig, monkeypatch, size):
    monkeypatch.setattr(cursor, "CHUNK_BYTES", size)
    plain, masked = both("\n".join([*SECRETS, "ticket «ABC-12345»"]))
    append(rig.log, plain)
    assert rig.start(redact=(r"ABC-\d+",)).text == masked


@pytest.mark.parametrize("mishap", ["stop", "rotation"])
@pytest.mark.parametrize(
    "marked", ["--redis-password=«hun|ter2»", "hf_«abc|defghijklmnopqrstuvwxyz»", "x://me:«hun|ter2»@host"]
)
def test_a_secret_that_is_half_written_at_a_mishap(rig, mishap, marked):
    first, _, second = both(marked)[0].partition(b"|")
    append(rig.log, line(0) + first)
    rig.start()
    if mishap == "stop":
        rig.terminate()
        rig.start()
    else:
        rig.rotate()
    append(rig.log, second)
    assert rig.run().text == line(0) + both(marked.replace("|", ""))[1]


def test_a_rewritten_file_is_masked(rig):
    (rig.folder / "debug_state.txt").write_bytes(b"password=abc\nDebugString() time ms: 1")
    assert rig.start().chunks[0].data.startswith(b"password=***\n")


def test_finished_logs_get_the_users_patterns_always_and_known_kinds_on_request(rig):
    append(rig.log, b"password=abc user=bob\n")
    logs = Logs((str(rig.log),), redact=("bob",))
    assert Receiver().take(finished.read(logs)).chunks[0].data == b"password=abc user=***\n"
    assert Receiver().take(finished.read(logs, mask_known=True)).chunks[0].data == b"password=*** user=***\n"
