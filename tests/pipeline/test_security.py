"""TLS and SASL for all three stages, against a real broker."""

import subprocess
from types import SimpleNamespace

import pytest
from aiokafka.protocol.admin import CreateAclsRequest

from tests.support import HOLTER, free_port, need, wait_until
from tests.support.broker import new_broker
from tests.support.logs import beats
from tests.support.pipeline import Pipeline

pytestmark = pytest.mark.integration

PASSWORD = "correct-horse-battery"
WRONG_PASSWORD = "incorrect-donkey-staple"

# As in docs/kafka.md.
GRANTS = {
    "shipper": [("logs", "write")],
    "processor": [
        *((topic, "write") for topic in ("logs", "checkpoints", "snapshots")),
        *((resource, "read") for resource in ("logs", "checkpoints", "processors")),
    ],
    "exporter": [("snapshots", "read")],
}


def make_certificates(folder):
    def openssl(name, *more):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
        command = [need("openssl"), "req", "-x509", *key, "-subj", f"/CN={name}", "-out", f"{name}.pem", *more]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=critical,CA:FALSE"]
    openssl("ca", "-addext", "keyUsage=critical,keyCertSign")
    openssl("stranger")
    openssl("broker", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    openssl("client", *signed)
    (folder / "keystore.pem").write_text((folder / "broker.key").read_text() + (folder / "broker.pem").read_text())


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secure")
    make_certificates(folder)
    (folder / "password").write_text(f"{PASSWORD}\n")
    listeners = {protocol: free_port() for protocol in ("SSL", "SASL_SSL", "SASL_PLAINTEXT")}
    properties = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:holter;User:CN=client",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "keystore.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "listener.name.ssl.ssl.client.auth": "required",
        "listener.name.sasl_ssl.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.sasl_plaintext.sasl.enabled.mechanisms": "SCRAM-SHA-256",
    }
    modules = "org.apache.kafka.common.security"
    plain, scram = f'plain.PlainLoginModule required user_holter="{PASSWORD}"', "scram.ScramLoginModule required"
    for name, module in {"ssl.plain": plain, "ssl.scram-sha-512": scram, "plaintext.scram-sha-256": scram}.items():
        properties[f"listener.name.sasl_{name}.sasl.jaas.config"] = f"{modules}.{module};"
    users = dict.fromkeys(("holter", *GRANTS), PASSWORD)
    with new_broker(folder, listeners=listeners, properties=properties, users=users) as broker:
        yield SimpleNamespace(folder=folder, **{name: f"127.0.0.1:{port}" for name, port in broker.ports.items()})


def options(secure, text):
    return [secure.folder / word[1:] if word.startswith("@") else word for word in text.split()]


LOGIN = "--kafka-username holter --kafka-sasl"


@pytest.mark.parametrize(
    ("listener", "given", "variable"),
    [
        ("SSL", "--kafka-ca @ca.pem --kafka-cert @client.pem --kafka-key @client.key", ""),
        ("SASL_SSL", f"--kafka-ca @ca.pem {LOGIN} PLAIN --kafka-password-file @password", ""),
        ("SASL_SSL", f"--kafka-ca @ca.pem {LOGIN} SCRAM-SHA-512", PASSWORD),
        ("SASL_PLAINTEXT", f"{LOGIN} scram-sha-256", PASSWORD),
    ],
    ids=["client certificate", "PLAIN over TLS", "SCRAM-SHA-512 over TLS", "SCRAM-SHA-256"],
)
def test_all_three_stages_work_through_a_secured_listener(secure, spawn, tmp_path, prefix, listener, given, variable):
    log = tmp_path / "controller.log"
    log.write_bytes(beats("c", 0, 10)[0].data)
    pipeline = Pipeline(spawn, tmp_path, getattr(secure, listener), prefix)
    given, env = options(secure, given), {"HOLTER_KAFKA_PASSWORD": variable}
    stages = [
        pipeline.ship(log, "c", *given, env=env),
        pipeline.process(*given, env=env),
        pipeline.export(*given, env=env),
    ]
    pipeline.wait_for(10, "holter_heartbeats_total")
    assert PASSWORD not in pipeline.page().text
    assert [stage.stop() for stage in stages] == [0, 0, 0]
    assert not any(PASSWORD in stage.output for stage in stages)
    checkpoints = Pipeline(spawn, tmp_path, secure.PLAINTEXT, prefix).read
    assert wait_until(lambda: checkpoints(f"{prefix}.checkpoints", 0) or checkpoints(f"{prefix}.checkpoints", 1))


def grant(pipeline, user, resource, operation):
    kind, literal, allow = 3 if resource == "processors" else 2, 3, 3
    code = {"read": 3, "write": 4}[operation]
    request = CreateAclsRequest(kind, f"{pipeline.kafka.prefix}.{resource}", literal, f"User:{user}", "*", code, allow)
    assert pipeline.admin(lambda admin: admin._send_request(request)).creation_responses[0][0] == 0


def test_the_documented_permissions_are_enough_and_a_denial_is_named(secure, spawn, tmp_path, prefix):
    log = tmp_path / "controller.log"
    log.write_bytes(beats("c", 0, 10)[0].data)
    owner = Pipeline(spawn, tmp_path, secure.PLAINTEXT, prefix)
    owner.send()
    for user, grants in GRANTS.items():
        for resource, operation in grants:
            grant(owner, user, resource, operation)

    def login(user):
        return options(secure, f"--kafka-sasl SCRAM-SHA-256 --kafka-username {user} --kafka-password-file @password")

    pipeline = Pipeline(spawn, tmp_path, secure.SASL_PLAINTEXT, prefix)
    pipeline.ship(log, "c", *login("shipper"))
    pipeline.process(*login("processor"))
    exporter = pipeline.export(*login("exporter"))
    pipeline.wait_for(10, "holter_heartbeats_total")

    exporter.kill()
    for user, complaint in {"processor": "denies this user Read", "shipper": "this user's permissions"}.items():
        denied = pipeline.export(*login(user))
        assert denied.wait() == 2
        assert complaint in denied.output


def refusal(spawn, tmp_path, command, address, given, password):
    own = {
        "ship": [tmp_path / "controller.log", "--cluster", "c", "--state-dir", tmp_path / "state"],
        "process": [],
        "export": ["--listen", "127.0.0.1:0"],
    }
    (tmp_path / "controller.log").write_bytes(beats("c", 0, 1)[0].data)
    arguments = [*own[command], "--brokers", address, "--broker-wait", 0.1, *given]
    process = spawn(*HOLTER, command, *arguments, env={"HOLTER_KAFKA_PASSWORD": password})
    assert process.wait() == 2
    assert "Traceback" not in process.output
    assert PASSWORD not in process.output
    assert WRONG_PASSWORD not in process.output
    return process.output


@pytest.mark.parametrize("command", ["ship", "process", "export"])
@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_a_wrong_password_is_named_and_never_shown(secure, spawn, tmp_path, command, mechanism):
    given = options(secure, f"--kafka-ca @ca.pem {LOGIN} {mechanism}")
    assert "refused the user 'holter'" in refusal(spawn, tmp_path, command, secure.SASL_SSL, given, WRONG_PASSWORD)


@pytest.mark.parametrize(
    ("listener", "given", "complaint"),
    [
        ("SASL_SSL", f"--kafka-ca @stranger.pem {LOGIN} PLAIN", "is not trusted"),
        ("SASL_SSL", f"--kafka-tls {LOGIN} PLAIN", "is not trusted"),
        ("SASL_SSL", f"--kafka-ca @ca.pem {LOGIN} SCRAM-SHA-256", "does not offer SCRAM-SHA-256"),
        ("SASL_SSL", "--kafka-ca @ca.pem", "--kafka-sasl match its listener"),
        ("SSL", "--kafka-ca @ca.pem", "--kafka-cert"),
        ("SSL", "--kafka-ca @ca.pem --kafka-cert @stranger.pem --kafka-key @stranger.key", "--kafka-cert"),
        ("SSL", "--kafka-ca @ca.pem --kafka-cert @client.pem --kafka-key @stranger.key", "unencrypted key"),
        ("SSL", "--kafka-ca @password", "not a readable PEM certificate"),
        ("SSL", "", "--kafka-tls"),
        ("PLAINTEXT", "--kafka-ca @ca.pem", "--kafka-tls"),
        ("PLAINTEXT", f"{LOGIN} PLAIN", "does not use SASL"),
    ],
)
def test_a_mismatch_with_the_listener_is_named(secure, spawn, tmp_path, listener, given, complaint):
    password = PASSWORD if LOGIN in given else ""
    output = refusal(spawn, tmp_path, "export", getattr(secure, listener), options(secure, given), password)
    assert complaint in output


def test_a_certificate_for_another_name_is_not_trusted(secure, spawn, tmp_path):
    address = secure.SASL_SSL.replace("127.0.0.1", "localhost")
    given = options(secure, f"--kafka-ca @ca.pem {LOGIN} PLAIN")
    assert "is not trusted" in refusal(spawn, tmp_path, "export", address, given, PASSWORD)
