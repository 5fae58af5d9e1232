"""Logins, certificates and ACLs on a real secured broker, from files as Java and kcat users write them."""

import base64
import json
import shutil
import subprocess
import time

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs12

from eigenstream_service.cli import main
from eigenstream_service.errors import UserError
from tests.support.clients import connect
from tests.support.secured_cluster import PASSWORD, USER, Identity, least_acls
from tests.support.service import Service, eigenstream
from tests.support.streams import QUICK_FLAGS, latest, sample
from tests.support.token_endpoint import TokenEndpoint

SCRAM = "security.protocol=SASL_SSL\nsasl.mechanism=SCRAM-SHA-512\nsasl.username={user}\nsasl.password={password}\n"
TRUST = "ssl.ca.location={ca}\n"
FILES = {
    "kcat, SCRAM": SCRAM + TRUST,
    "kcat, PLAIN, no TLS": "security.protocol=sasl_plaintext\nsasl.mechanisms=PLAIN\n"
    "sasl.username={user}\nsasl.password={password}\n",
    "kcat, mutual TLS": "security.protocol=ssl\nssl.certificate.location={folder}/client.pem\n"
    "ssl.key.location={folder}/client.key\nssl.key.password=open-sesame\n" + TRUST,
    "Java, SCRAM": "# From the platform team\r\nsecurity.protocol = SASL_SSL\r\nsasl.mechanism: SCRAM-SHA-256\r\n"
    "sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \\\r\n"
    '    username="{user}" \\\r\n    password="{password}";\r\n'
    "ssl.truststore.location={folder}/trust.p12\r\nssl.truststore.password=changeit\r\n"
    "key.serializer=org.apache.kafka.common.serialization.StringSerializer\r\nacks=all\r\nlinger.ms=5\r\n",
    "Java, mutual TLS": "security.protocol=SSL\nssl.truststore.type=PEM\nssl.truststore.location={ca}\n"
    "ssl.keystore.type=PKCS12\nssl.keystore.location={folder}/client.p12\nssl.keystore.password=open-sesame\n",
    "kafka-python's names": "security_protocol=SASL_SSL\nsasl_mechanism=PLAIN\nssl_cafile={ca}\n"
    "sasl_plain_username={user}\nsasl_plain_password={password}\n",
}


@pytest.fixture(scope="module")
def folder(secured, tmp_path_factory):
    folder, client = tmp_path_factory.mktemp("client"), Identity(USER, secured.authority)
    (folder / "client.pem").write_text(client.certificate_pem)
    (folder / "client.key").write_text(client.key_pem("open-sesame"))
    (folder / "stranger.pem").write_text(Identity("another authority").certificate_pem)
    sealed = serialization.BestAvailableEncryption(b"open-sesame")
    (folder / "client.p12").write_bytes(
        pkcs12.serialize_key_and_certificates(b"me", client.key, client.certificate, None, sealed)
    )
    for name, kind in (("trust.p12", "PKCS12"), ("trust.jks", "JKS")):
        command = [shutil.which("keytool"), "-importcert", "-noprompt", "-file", secured.ca_file, "-storetype", kind]
        subprocess.run(
            [*command, "-keystore", folder / name, "-storepass", "changeit"], check=True, capture_output=True
        )
    return folder


@pytest.fixture
def write(secured, folder, tmp_path):
    def write(text, password=PASSWORD):
        path = tmp_path / "client.properties"
        path.write_bytes(text.format(user=USER, password=password, ca=secured.ca_file, folder=folder).encode())
        return path

    return write


@pytest.fixture(scope="module")
def readable(secured):
    topic = secured.create_topic(3)
    secured.allow("topic", topic, "read")
    return topic


def listener(text):
    return next(name for name in ("SASL_SSL", "SASL_PLAINTEXT", "SSL") if name in text.upper())


@pytest.mark.parametrize("text", FILES.values(), ids=FILES)
def test_an_ordinary_properties_file_logs_in(secured, readable, write, text, caplog):
    with connect(secured.address(listener(text)), file=write(text)) as cluster:
        assert cluster.require(readable).partitions == 3
    assert not caplog.records


def test_a_token_logs_in_and_a_fault_of_its_endpoint_is_not_blamed_on_the_broker(secured, readable, write, tmp_path):
    def part(value):
        return base64.urlsafe_b64encode(json.dumps(value).encode()).decode().rstrip("=")

    claims = {"sub": USER, "iat": int(time.time()) - 5, "exp": int(time.time()) + 600}
    with TokenEndpoint(f"{part({'alg': 'none'})}.{part(claims)}.", Identity("another"), tmp_path) as endpoint:
        text = (
            "security.protocol=SASL_SSL\nsasl.mechanism=OAUTHBEARER\nssl.truststore.location={ca}\n"
            f"sasl.oauthbearer.token.endpoint.url={endpoint.url}\n"
            'sasl.jaas.config=OAuthBearerLoginModule required clientId="me" clientSecret="pw" scope="kafka";\n'
        )
        with pytest.raises(UserError, match=r"certificate of the token endpoint .* https\.ca\.location"):
            connect(secured.address("SASL_SSL"), file=write(text))
        file = write(f"{text}https.ca.location={endpoint.ca_file}")
        with connect(secured.address("SASL_SSL"), file=file) as cluster:
            assert cluster.require(readable).partitions == 3
        assert endpoint.asked == [("Basic bWU6cHc=", "grant_type=client_credentials&scope=kafka")]
        endpoint.status = 503
        with pytest.raises(UserError, match=r"cannot log in to Kafka: the token endpoint .* answers HTTP 503"):
            connect(secured.address("SASL_SSL"), "bootstrap.timeout.ms=1500", file=file)


@pytest.mark.parametrize(
    ("port", "text", "cause"),
    [
        ("SASL_SSL", SCRAM + TRUST, "refused the login"),
        ("SASL_SSL", SCRAM.replace("SCRAM-SHA-512", "PLAIN") + TRUST, "refused the login"),
        ("SASL_SSL", SCRAM + "ssl.ca.location={folder}/stranger.pem", "certificate is not trusted"),
        ("SSL", "security.protocol=SSL\n" + TRUST, "wants a client certificate"),
        ("SASL_SSL", "", "set security.protocol"),
        ("SASL_SSL", SCRAM + "ssl.truststore.location={folder}/trust.jks", "ssl.truststore.location names a JKS store"),
        ("SASL_SSL", SCRAM + "ssl.truststore.location={folder}/trust.p12", "ssl.truststore.password"),
        ("SSL", FILES["kcat, mutual TLS"].replace("open-sesame", "{password}"), "ssl.key.password"),
        ("SASL_SSL", SCRAM.replace("sasl.password", "sasl.pasword"), "did you mean sasl.password"),
        ("SASL_SSL", "sasl.password={password}", "until security.protocol is set"),
    ],
)
def test_a_wrong_login_or_certificate_is_named_and_no_secret_shows(secured, readable, write, port, text, cause, caplog):
    with pytest.raises(UserError, match=cause) as refusal:
        connect(secured.address(port), file=write(text, password="hunter2"))
    assert "hunter2" not in f"{refusal.value} {caplog.text}"


def test_a_wrong_password_is_named_on_the_first_attempt_however_soon_the_broker_hangs_up(secured, write):
    file = write(SCRAM + TRUST + "reconnect.backoff.ms=60000\nreconnect.backoff.max.ms=60000", password="hunter2")
    for _ in range(8):
        with pytest.raises(UserError, match="refused the login"):
            connect(secured.address("SASL_SSL"), file=file)


@pytest.fixture
def topic(secured):
    name = secured.with_least_acls(partitions=2)
    secured.send(name, [*sample(100), "bad"])
    return name


def test_the_service_runs_on_scram_with_the_least_acls_and_shows_no_secret(secured, topic, write):
    flags = ["--client-config", write(SCRAM + TRUST), "--log-level=debug", *QUICK_FLAGS]
    for records in (100, 150):
        with Service(secured.address("SASL_SSL"), topic, *flags) as service:
            service.wait_for(lambda records=records: latest(secured, f"{topic}.pca", records))
            service.wait_for(lambda: service.get("/results/importance.json")[0] == 200)
            pages = [service.get(path)[1] for path in ("/", "/view", "/metrics", "/readyz")]
            assert service.stop() == 0
            assert PASSWORD not in "".join([service.output, *pages])
        secured.send(topic, sample(50), 1)
    assert [letter.value for letter in secured.read(f"{topic}.dead-letter")] == [b"bad"]
    assert secured.committed(f"eigenstream.{topic}", topic) == {0: 101, 1: 50}
    assert not any(PASSWORD.encode() in (record.value or b"") for record in secured.read(f"{topic}.state"))


@pytest.mark.parametrize("command", ["run", "check"])
def test_each_missing_acl_is_named(secured, topic, write, command, capsys):

    flags = ["--bootstrap-server", secured.address("SASL_SSL"), "--topic", topic, "--until-caught-up"]
    for kind, name, operation in least_acls(topic):
        secured.withdraw(kind, name, operation)
        assert main([command, *flags, "--client-config", str(write(SCRAM + TRUST))]) == 2
        message = capsys.readouterr().err.splitlines()[-1]
        assert all(word in message for word in ("ACL", f"{kind} {name}", operation)), message
        secured.allow(kind, name, operation)


def test_with_the_right_to_create_them_the_outputs_need_no_administrator(secured, write):
    topic = secured.create_topic()
    for acl in least_acls(topic):
        secured.allow(*acl)
    flags = [
        "--bootstrap-server",
        secured.address("SASL_SSL"),
        "--topic",
        topic,
        "--client-config",
        write(SCRAM + TRUST),
    ]
    refused = eigenstream("check", *flags)
    assert (refused.returncode, "lacks the ACL Create" in refused.stderr) == (2, True)
    for output in ("state", "importance", "pca", "dead-letter"):
        secured.allow("topic", f"{topic}.{output}", "create")
    assert eigenstream("run", *flags, "--until-caught-up", "--http-address=127.0.0.1:0").returncode == 0
