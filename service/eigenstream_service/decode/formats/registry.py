"""Schemas from a Schema Registry, through Confluent's REST API. Each is fetched once."""

import ssl
import threading
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlencode

from eigenstream_service.decode.formats.avro import AvroSchema
from eigenstream_service.decode.formats.registry_login import RegistryServer
from eigenstream_service.decode.outcome import Reason, RefusalError
from eigenstream_service.errors import UnavailableError, UserError
from eigenstream_service.settings.formats import FormatSettings

_MAX_REFERENCES = 256
_MAX_REMEMBERED = 1024
_REFUSAL_SECONDS = 30  # an id that is unknown now may be imported later
_NOT_FOUND = (40401, 40402, 40403)  # no such subject, version or schema
_LAST_ID = 2**31 - 1


class SchemaRegistry:
    """The schemas of one topic, shared by all its partitions' threads.

    Args:
        servers: Tried in turn.
        format_name: "avro" or "protobuf".
        topic: One id can name a different schema in each of a registry's contexts. The topic's subject says which.
    """

    def __init__(self, servers: list[RegistryServer], format_name: str, topic: str | None = None) -> None:
        self._servers = servers
        self._format_name = format_name
        self._subject = topic and f"{topic}-value"
        # Protobuf comes as a compiled descriptor, so that no .proto text has to be parsed.
        self._query = {"format": "serialized"} if format_name == "protobuf" else {}
        self._fetching = threading.Lock()
        self._schemas: dict[bytes, Any] = {}
        self._refused: dict[bytes, tuple[float, Reason, str]] = {}

    def schema(self, frame: bytes) -> Any:
        """The AvroSchema or ProtobufFile that a frame names. RefusalError blames the record; other errors do not."""
        if schema := self._schemas.get(frame):
            return schema
        with self._fetching:
            return self._schemas.get(frame) or self._fetch(frame)

    def _fetch(self, frame: bytes) -> Any:
        if frame in self._refused and time.monotonic() < self._refused[frame][0]:
            raise RefusalError(*self._refused[frame][1:])
        for memory in (self._schemas, self._refused):
            if len(memory) >= _MAX_REMEMBERED:
                del memory[next(iter(memory))]
        try:
            reply = self._by_guid(frame[1:]) if frame[0] else self._by_id(int.from_bytes(frame[1:], signed=True))
            texts: dict[str, str] = {}
            self._collect("", reply, texts, set())
            schema = self._schemas[frame] = self._parse(texts)
        except RefusalError as refusal:
            self._refused[frame] = (time.monotonic() + _REFUSAL_SECONDS, refusal.reason, refusal.detail)
            raise
        return schema

    def _parse(self, texts: dict[str, str]) -> Any:
        if self._format_name == "avro":
            return AvroSchema(list(texts.values()))
        from eigenstream_service.decode.formats.descriptors import ProtobufFile  # protobuf is slow to import

        return ProtobufFile(texts)

    def _by_id(self, number: int) -> dict[str, Any]:
        if number < 0:
            raise RefusalError(Reason.UNKNOWN_SCHEMA, "The record's schema id is negative.")
        if self._subject:
            with suppress(RefusalError):  # The producer may name its subjects after its records, not after the topic.
                return self._get(f"/schemas/ids/{number}", subject=self._subject)
        return self._get(f"/schemas/ids/{number}")

    def _by_guid(self, guid: bytes) -> dict[str, Any]:
        try:
            return self._get(f"/schemas/guids/{uuid.UUID(bytes=guid)}")
        except _NoSuchRouteError:
            # Karapace and older registries have no GUIDs, so they never issued this one. But a proxy whose
            # registry is away answers in the same way, and only a route that every registry has tells them apart.
            with suppress(RefusalError):
                self._get(f"/schemas/ids/{_LAST_ID}")
            raise RefusalError(Reason.UNKNOWN_SCHEMA, "The record names a GUID, and the registry has none.") from None

    def _collect(self, name: str, reply: dict[str, Any], texts: dict[str, str], visited: set[str]) -> None:
        """Add a schema to `texts`, under the name that it is imported by, after all those that it refers to."""
        if (kind := str(reply.get("schemaType") or "AVRO").lower()) != self._format_name:
            reason = Reason.NOT_AVRO if self._format_name == "avro" else Reason.NOT_PROTOBUF
            raise RefusalError(reason, f"The record's schema is of type {kind!r:.20}, not {self._format_name!r}.")
        for reference in reply.get("references") or ():
            imported = reference.get("name") or reference["subject"]
            if imported in visited:
                continue
            visited.add(imported)
            if len(visited) > _MAX_REFERENCES:
                raise RefusalError(Reason.TOO_LARGE, f"The schema has more than {_MAX_REFERENCES} references.")
            subject = _in_context_of(reply.get("subject") or "", reference["subject"])
            # A version may be soft-deleted while records that need it remain.
            path = f"/subjects/{quote(subject, safe='')}/versions/{int(reference['version'])}"
            self._collect(imported, self._get(path, deleted="true") | {"subject": subject}, texts, visited)
        texts[name] = reply["schema"]

    def _get(self, path: str, **query: str) -> dict[str, Any]:
        for server in list(self._servers):
            try:
                return _ask(server, path, query | self._query)
            except UnavailableError as error:
                outage = error
                self._servers.append(self._servers.pop(0))
        raise outage


class _NoSuchRouteError(UnavailableError):
    """A server answered, but not as a registry that knows the route would."""


def _ask(server: RegistryServer, path: str, query: dict[str, str]) -> dict[str, Any]:
    reply = server.ask(f"{path}?{urlencode(query)}".removesuffix("?"))
    if reply.status == 200 and isinstance(reply.fields.get("schema"), str):
        return reply.fields
    if reply.status == 404 and reply.fields.get("error_code") in _NOT_FOUND:
        raise RefusalError(Reason.UNKNOWN_SCHEMA, f"The registry has nothing at {path:.100}.")
    problem = f"{server.name} gave no schema (HTTP {reply.status})"
    if reply.temporary:
        raise UnavailableError(problem)
    raise _NoSuchRouteError(f"{problem}; is --schema-registry-url right?")


def _in_context_of(parent: str, subject: str) -> str:
    """A reference that names no context is in that of the schema that makes it, as in `:.team:orders-value`."""
    if subject.startswith(":.") or not parent.startswith(":."):
        return subject
    return f":{parent.split(':')[1]}:{subject}"


def open_registry(
    settings: FormatSettings,
    properties: Mapping[str, str],
    tls: ssl.SSLContext | None = None,
    topic: str | None = None,
    broker_token: Callable[[], str] | None = None,
) -> SchemaRegistry | None:
    """The registry that the format needs, if any, from the flag and the registry's keys in --client-config."""
    if settings.format not in ("avro", "protobuf") or settings.proto_descriptor:
        return None
    flag = settings.schema_registry_url
    urls = flag.get_secret_value() if flag else properties.get("schema.registry.url")
    if not urls:
        other = ", or --proto-descriptor" if settings.format == "protobuf" else ""
        raise UserError(f"--format {settings.format} needs --schema-registry-url{other}")
    servers = [RegistryServer(url.strip(), properties, tls, broker_token) for url in urls.split(",")]
    return SchemaRegistry(servers, settings.format, topic)
