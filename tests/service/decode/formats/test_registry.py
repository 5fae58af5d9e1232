"""Avro and JSON as Confluent's own serializers write them, and the registry's bad days."""

import json
import ssl
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from eigenstream_service.decode import open_registry
from eigenstream_service.errors import UnavailableError, UserError
from eigenstream_service.records import Record
from eigenstream_service.settings.pipeline import InputSettings
from tests.service.decode.generate_avro import encode, record_of
from tests.service.decode.harness import assert_paths_agree, read
from tests.service.decode.mock_registry import MockRegistry
from tests.support.secured_cluster import Identity
from tests.support.service import Service
from tests.support.streams import QUICK_FLAGS, catch_up, latest

FIRST = record_of("Row", a="double", b=["null", "float"], city="string")
SECOND = record_of(
    "Row",
    price={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
    a="int",
    v={"type": "array", "items": "double"},
)
ROW = {"a": 1.5, "b": 2.5, "city": "Oslo"}


@pytest.fixture
def server():
    with MockRegistry() as running:
        yield running


def client(url, topic=None, token=None, **properties):
    return open_registry(InputSettings(format="avro", schema_registry_url=url), properties, None, topic, token)


def serialized(server, schema, rows, kind=AvroSerializer, **conf):
    serializer = kind(
        schema_registry_client=SchemaRegistryClient({"url": server.url}), schema_str=json.dumps(schema), conf=conf
    )
    for row in rows:
        context = SerializationContext("records", MessageField.VALUE, [])
        yield Record(0, 0, serializer(row, context), None, tuple(context.headers))


@pytest.mark.parametrize("conf", [{}, {"schema.id.serializer": header_schema_id_serializer}], ids=["prefix", "header"])
def test_an_evolving_schema_is_read_and_each_version_is_fetched_once(server, conf):
    old = list(serialized(server, FIRST, [ROW, ROW | {"b": None}], **conf))
    new = list(serialized(server, SECOND, [{"price": Decimal("-12.34"), "a": 3, "v": [4, 5]}], **conf))
    server.requests.clear()
    stream = assert_paths_agree(old * 20 + (new + old) * 30, client(server.url), format="avro")
    assert stream.features == ["a", "b", "price", "v.0", "v.1"]
    assert stream.rows[-3:] == [[3, None, -12.34, 4, 5], [1.5, 2.5, None, None, None], [1.5, *[None] * 4]]
    assert (len(server.requests), stream.reasons) == (2, {})
    assert stream.decoder.general_reads < 20


def test_framed_json_needs_no_registry(server):
    messages = serialized(server, {"title": "Row", "type": "object"}, [ROW], JSONSerializer)
    assert read(list(messages)).rows == [[1.5, 2.5]]


def test_references_are_followed(server):
    point = record_of("Point", x="double")
    server.register(point, subject="shapes/point")
    references = [{"name": "Point", "subject": "shapes/point", "version": 1}]
    frame = server.register(record_of("Row", where="Point"), references=references)
    stream = read([frame + encode(point, {"x": 2})], client(server.url), format="avro")
    assert (stream.features, stream.rows) == (["where.x"], [[2]])


def test_only_the_records_own_faults_are_dead_letters(server):
    good = server.register(FIRST) + encode(FIRST, ROW)
    other = server.register("syntax = 'proto3';", schemaType="PROTOBUF")
    messages = [good, b"\x00\x00\x00\x00\x63" + good[5:], good[:-2], good + b"x", b"{}", other + b"\x00"]
    stream = read(messages, client(server.url), format="avro")
    assert stream.reasons == {1: "unknown_schema", **dict.fromkeys(range(2, 6), "not_avro")}


@pytest.mark.parametrize("status", [500, 503, 429, 404])
def test_an_outage_refuses_nothing(server, status):
    message, stream = server.register(FIRST) + encode(FIRST, ROW), read([None], client(server.url), format="avro")
    server.outage = status
    with pytest.raises(UnavailableError, match=f"HTTP {status}"):
        stream.feed([message])
    server.outage = None
    assert (stream.feed([message]).accepted, stream.reasons) == (1, {})


def test_a_guid_is_a_dead_letter_on_a_registry_that_has_none_but_not_while_it_is_away():
    stray = b"\x01" + bytes(range(20))
    with MockRegistry(guids=False) as server:
        good = server.register(FIRST) + encode(FIRST, ROW)
        stream = read([good, stray, good], client(server.url), format="avro")
        assert (stream.accepted, stream.reasons) == (2, {1: "unknown_schema"})
        server.outage = 404
        with pytest.raises(UnavailableError):
            read([stray], client(server.url), format="avro")


def test_an_id_and_its_references_are_looked_up_in_the_context_of_the_topics_subject(server):
    server.register(record_of("Other", wrong="double"), "other-value", id=7)
    server.register(record_of("Point", also_wrong="double"), "point")
    server.register(point := record_of("Point", x="double"), ":.team:point")
    references = [{"name": "Point", "subject": "point", "version": 1}]
    frame = server.register(record_of("Row", at_="Point"), ":.team:orders-value", id=7, references=references)
    message = frame + encode(point, {"x": 2})
    assert read([message], client(server.url, "orders"), format="avro").features == ["at_.x"]
    # A producer may name its subjects in another way.
    assert read([message], client(server.url, "unlisted"), format="avro").features == ["wrong"]


@pytest.mark.parametrize(
    ("setting", "token"), [("bearer.auth.token", "OAUTHBEARER"), ("bearer.auth.credentials.source", "fresh")]
)
def test_a_token_goes_with_the_cluster_and_the_identity_pool(server, setting, token):
    properties = {"schema.registry.bearer.auth.logical.cluster": "lsrc-1", "bearer.auth.identity.pool.id": "pool-a"}
    client(server.url, token=lambda: "fresh", **properties, **{setting: "OAUTHBEARER"}).schema(server.register(FIRST))
    sent = [server.headers[name] for name in ("Authorization", "target-sr-cluster", "Confluent-Identity-Pool-Id")]
    assert sent == [f"Bearer {token}", "lsrc-1", "pool-a"]


def test_the_login_comes_from_the_settings_or_the_url_and_never_shows():
    with MockRegistry(login="me:p@ss") as server:
        frame = server.register(FIRST)
        assert client(server.url, **{"basic.auth.user.info": "me:p@ss"}).schema(frame)
        assert client(server.url.replace("//", "//me:p%40ss@")).schema(frame)
        with pytest.raises(UserError, match=r"refuses access.*basic\.auth\.user\.info") as refusal:
            client(server.url.replace("//", "//me:hunter2@")).schema(frame)
    assert "hunter2" not in str(refusal.value)


def test_the_service_trusts_a_registrys_certificate_only_when_told_to(broker, tmp_path):
    authority, tls = Identity("authority"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    own = Identity("registry", authority)
    (tmp_path / "own.pem").write_text(own.key_pem() + own.certificate_pem)
    (tmp_path / "ca.pem").write_text(authority.certificate_pem)
    tls.load_cert_chain(tmp_path / "own.pem")
    with MockRegistry(login="me:secret", tls=tls) as server:
        topic = broker.create_topic()
        broker.send(topic, [server.register(FIRST) + encode(FIRST, ROW)] * 30)
        settings = {"format": "avro", "schema_registry_url": server.url}
        with pytest.raises(UserError, match=r"not trusted.*schema\.registry\.ssl\.ca\.location"):
            catch_up(broker, topic, **settings)
        options = [f"schema.registry.ssl.ca.location={tmp_path / 'ca.pem'}", "basic.auth.user.info=me:secret"]
        assert catch_up(broker, topic, client_option=options, **settings)[0]["records"] == 30


def test_the_service_waits_out_an_outage(broker, server):
    topic = broker.create_topic()
    broker.send(topic, [server.register(FIRST) + encode(FIRST, ROW)] * 30)
    server.outage = 503
    with Service(
        broker.bootstrap, topic, "--format=avro", "--schema-registry-url", server.url, *QUICK_FLAGS
    ) as service:
        service.wait_for(lambda: "schema registry" in service.get("/readyz")[1])
        server.outage = None
        service.wait_for(lambda: latest(broker, f"{topic}.importance", 30))
        service.wait_until_ready()
    assert broker.read(f"{topic}.dead-letter") == []
