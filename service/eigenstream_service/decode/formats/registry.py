"""Avro schemas from a Schema Registry, through Confluent's REST API. Each is fetched once."""

import base64
import json
import ssl
import threading
import time
import urllib.request
import uuid
from collections.abc import Mapping
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlsplit

from eigenstream_service.decode.formats.avro import AvroSchema
from eigenstream_service.decode.outcome import Reason, RefusalError
from eigenstream_service.errors import UnavailableError, UserError
from eigenstream_service.settings.pipeline import InputSettings

_TIMEOUT = 3.0
_MAX_REPLY_BYTES = 16 << 20
_MAX_REFERENCES = 256
_MAX_REMEMBERED = 1024
_REFUSAL_SECONDS = 30  # an id that is unknown now may be imported later
_NOT_FOUND = (40401, 40402, 40403)  # no such subject, version or schema


class SchemaRegistry:
    """Servers are URLs, each with its Authorization header or None, and are tried in turn."""

    def __init__(self, servers: list[tuple[str, str | None]], tls: ssl.SSLContext | None = None) -> None:
        self._servers = servers
        self._opener = urllib.request.build_opener(urllib.request.HTTPSHandler(context=tls))
        self._fetching = threading.Lock()
        self._schemas: dict[bytes, AvroSchema] = {}
        self._refused: dict[bytes, tuple[float, Reason, str]] = {}

    def schema(self, frame: bytes) -> AvroSchema:
        """The schema that a frame names. RefusalError blames the record; other errors do not."""
        if schema := self._schemas.get(frame):
            return schema
        with self._fetching:
            return self._schemas.get(frame) or self._fetch(frame)

    def _fetch(self, frame: bytes) -> AvroSchema:
        if frame in self._refused and time.monotonic() < self._refused[frame][0]:
            raise RefusalError(*self._refused[frame][1:])
        for memory in (self._schemas, self._refused):
            if len(memory) >= _MAX_REMEMBERED:
                del memory[next(iter(memory))]
        identity = (
            f"guids/{uuid.UUID(bytes=frame[1:])}" if frame[0] else f"ids/{int.from_bytes(frame[1:], signed=True)}"
        )
        try:
            texts: dict[str, str] = {}
            self._collect(f"/schemas/{identity}", texts, set())
            schema = self._schemas[frame] = AvroSchema(list(texts.values()))
        except RefusalError as refusal:
            self._refused[frame] = (time.monotonic() + _REFUSAL_SECONDS, refusal.reason, refusal.detail)
            raise
        return schema

    def _collect(self, path: str, texts: dict[str, str], visited: set[str]) -> None:
        """Add the schema at `path` after all those that it refers to."""
        if path in visited:
            return
        visited.add(path)
        if len(visited) > _MAX_REFERENCES:
            raise RefusalError(Reason.TOO_LARGE, f"The schema has more than {_MAX_REFERENCES} references.")
        reply = self._get(path)
        if (kind := reply.get("schemaType") or "AVRO") != "AVRO":
            raise RefusalError(Reason.NOT_AVRO, f"The record's schema is of type {kind!r:.20}, not Avro.")
        for reference in reply.get("references") or ():
            # A version may be soft-deleted while records that need it remain.
            subject, version = quote(reference["subject"], safe=""), int(reference["version"])
            self._collect(f"/subjects/{subject}/versions/{version}?deleted=true", texts, visited)
        texts[path] = reply["schema"]

    def _get(self, path: str) -> dict[str, Any]:
        for url, authorization in list(self._servers):
            try:
                return self._ask(url, authorization, path)
            except UnavailableError as error:
                outage = error
                self._servers.append(self._servers.pop(0))
        raise outage

    def _ask(self, url: str, authorization: str | None, path: str) -> dict[str, Any]:
        accept = "application/vnd.schemaregistry.v1+json, application/json"
        request = urllib.request.Request(url + path, headers={"Accept": accept})
        if authorization:
            request.add_unredirected_header("Authorization", authorization)
        name = f"the schema registry at {urlsplit(url).netloc}"
        try:
            status, body = self._exchange(request)
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error) if not isinstance(error, ssl.SSLError) else error
            if isinstance(cause, ssl.SSLCertVerificationError):
                raise UserError(
                    f"the certificate of {name} is not trusted ({cause.verify_message}): "
                    "check the URL's host, and set schema.registry.ssl.ca.location"
                ) from None
            raise UnavailableError(f"{name} does not answer: {cause}") from None
        try:
            reply = dict(json.loads(body))
        except (ValueError, TypeError):
            reply = {}
        if status == 200 and isinstance(reply.get("schema"), str):
            return reply
        if status in (401, 403):
            raise UserError(f"{name} refuses access (HTTP {status}): check basic.auth.user.info and its rights")
        if status == 404 and reply.get("error_code") in _NOT_FOUND:
            raise RefusalError(Reason.UNKNOWN_SCHEMA, f"The registry has nothing at {path:.100}.")
        if status == 404 and "/guids/" in path and reply.get("error_code") == 404:
            # A registry too old to know GUIDs never issued this one.
            raise RefusalError(Reason.UNKNOWN_SCHEMA, "The record names a GUID, which the registry cannot look up.")
        hint = "" if status >= 500 or status in (408, 429) else "; is --schema-registry-url right?"
        raise UnavailableError(f"{name} gave no schema (HTTP {status}){hint}")

    def _exchange(self, request: urllib.request.Request) -> tuple[int, bytes]:
        try:
            response = self._opener.open(request, timeout=_TIMEOUT)
        except HTTPError as error:
            response = error
        with response:
            return response.status, response.read(_MAX_REPLY_BYTES)


def open_registry(
    settings: InputSettings, properties: Mapping[str, str], tls: ssl.SSLContext | None = None
) -> SchemaRegistry | None:
    """The registry that Avro needs, from the flag and the registry keys of --client-config."""
    if settings.format != "avro":
        return None
    flag = settings.schema_registry_url
    urls = flag.get_secret_value() if flag else properties.get("schema.registry.url")
    if not urls:
        raise UserError("--format avro needs --schema-registry-url")
    return SchemaRegistry([_server(url.strip(), properties) for url in urls.split(",")], tls)


def _server(url: str, properties: Mapping[str, str]) -> tuple[str, str | None]:
    """The URL without its login, which must reach no message, and the header that logs in."""
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and "@" not in parts.path
    except ValueError:
        valid = False
    if not valid:
        raise UserError("--schema-registry-url must look like https://HOST:PORT, with any login percent-encoded")

    def setting(key: str) -> str | None:
        return properties.get(f"schema.registry.{key}") or properties.get(key)

    in_url, _, host = parts.netloc.rpartition("@")
    authorization = None
    if login := setting("basic.auth.user.info") or unquote(in_url):
        authorization = "Basic " + base64.b64encode(login.encode()).decode()
    elif token := setting("bearer.auth.token"):
        authorization = "Bearer " + quote(token, safe="+/=")
    elif source := next(filter(setting, ("basic.auth.credentials.source", "bearer.auth.credentials.source")), None):
        raise UserError(f"client setting {source} needs basic.auth.user.info or bearer.auth.token beside it")
    return f"{parts.scheme}://{host}{parts.path.rstrip('/')}", authorization
