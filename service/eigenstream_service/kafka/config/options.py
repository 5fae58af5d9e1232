"""One set of options for all of the service's clients, each of which takes those that it knows."""

import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from eigenstream_service.errors import UserError
from eigenstream_service.kafka.config.keys import review_leftovers
from eigenstream_service.kafka.config.login import LoginSettings
from eigenstream_service.kafka.config.properties import Properties
from eigenstream_service.kafka.config.tls import TlsSettings
from eigenstream_service.settings.connection import ConnectionSettings

_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
_REGISTRY_PREFIXES = ("schema.registry.", "basic.auth.", "bearer.auth.")
_SERVER = re.compile(r"(?:\w+://)?((?:[\w.-]+|\[[\w:.%]+\])(?::(\d{1,5}))?)")

# The Java name, which is also kafka-python's; our default; then librdkafka's names where they differ.
_NUMBERS: tuple[tuple[str, int, tuple[str, ...]], ...] = (
    ("session.timeout.ms", 8000, ()),
    ("max.poll.interval.ms", 300_000, ()),
    ("bootstrap.timeout.ms", 10_000, ()),
    ("request.timeout.ms", 15_000, ()),
    ("socket.connection.setup.timeout.ms", 10_000, ()),
    ("connections.max.idle.ms", 540_000, ()),
    ("reconnect.backoff.ms", 50, ()),
    ("reconnect.backoff.max.ms", 1000, ()),
    ("retry.backoff.ms", 100, ()),
    ("metadata.max.age.ms", 5000, ("topic.metadata.refresh.interval.ms",)),
    ("fetch.min.bytes", 1, ()),
    ("fetch.max.wait.ms", 500, ("fetch.wait.max.ms",)),
    ("fetch.max.bytes", 16 << 20, ()),
    ("max.partition.fetch.bytes", 4 << 20, ("fetch.message.max.bytes",)),
    ("receive.message.max.bytes", 128 << 20, ()),
    ("batch.size", 256 << 10, ()),
    # A broker's own default for a request, so that the topics' limits decide.
    ("max.request.size", 100 << 20, ("message.max.bytes",)),
)
_MUST_BE_LESS = (
    ("heartbeat.interval.ms", "session.timeout.ms"),
    ("fetch.max.wait.ms", "request.timeout.ms"),
    ("fetch.max.bytes", "receive.message.max.bytes"),
)


@dataclass(frozen=True)
class ClientConfig:
    """Both mappings hold secrets. `registry` has the Schema Registry's keys, dotted."""

    options: Mapping[str, Any] = field(repr=False)
    registry: Mapping[str, str] = field(repr=False)
    registry_tls: ssl.SSLContext | None


def load_config(settings: ConnectionSettings) -> ClientConfig:
    properties = Properties(settings.client_config, (each.get_secret_value() for each in settings.client_option))
    if properties.get("config.providers"):
        raise UserError("client setting config.providers is not supported: write the values into the file")
    registry = {key: value for key, value in properties.values.items() if key.startswith(_REGISTRY_PREFIXES)}
    properties.asked.update(registry)
    protocol = properties.choice(("security.protocol",), _PROTOCOLS)
    codec = properties.choice(("compression.type", "compression.codec"), ("none", "gzip", "snappy", "lz4", "zstd"))
    lookups = ("use_all_dns_ips", "resolve_canonical_bootstrap_servers_only")
    listed = properties.get("bootstrap.servers", "metadata.broker.list")
    options: dict[str, Any] = {
        "bootstrap_servers": _servers(settings.bootstrap_server or listed),
        "security_protocol": protocol or "PLAINTEXT",
        "client_id": properties.get("client.id") or "eigenstream",
        "client_rack": properties.get("client.rack") or "",
        "client_dns_lookup": properties.choice(("client.dns.lookup",), lookups) or lookups[0],
        # kafka-python writes LZ4 through a package that lacks wheels for the newest Python.
        "compression_type": "snappy" if codec == "lz4" else None if codec == "none" else codec,
        "proxy_url": properties.get("proxy.url"),
        "api_version": _api_version(properties.get("api.version")),
        **_numbers(properties),
    }
    tls, login = TlsSettings(properties), LoginSettings(properties)
    review_leftovers(properties)
    secured = sorted(key for key in properties.values if key.startswith(("ssl.", "sasl.")) and properties.values[key])
    if secured and not protocol:
        raise UserError(f"client setting {secured[0]} has no effect until security.protocol is set")
    if protocol in ("SSL", "SASL_SSL"):
        options["ssl_context"] = tls.context()
    if protocol in ("SASL_PLAINTEXT", "SASL_SSL"):
        options |= login.options()
    own_tls = any(key.startswith("schema.registry.ssl.") for key in registry)
    return ClientConfig(options, registry, TlsSettings(properties, "schema.registry.").context() if own_tls else None)


def _servers(listed: str | None) -> str:
    if not listed:
        raise UserError("give --bootstrap-server, or bootstrap.servers in --client-config")
    servers = []
    for server in listed.replace(",", " ").split() or [""]:
        match = _SERVER.fullmatch(server)
        if not match or not 0 < int(match[2] or 9092) < 65536:
            raise UserError("--bootstrap-server takes HOST:PORT, or several separated by commas")
        servers.append(match[1])
    return ",".join(servers)


def _api_version(text: str | None) -> tuple[int, ...] | None:
    if text is None:
        return None
    if not re.fullmatch(r"[2-9]\.\d+(\.\d+)?", text):
        raise UserError("client setting api.version must be a Kafka version from 2.1 on, such as 3.6")
    return tuple(map(int, text.split(".")[:2]))


def _numbers(properties: Properties) -> dict[str, int]:
    # To librdkafka 0 means "off" or "no limit", for which our default is the nearest thing.
    numbers = {key: properties.number(key, *others) or default for key, default, others in _NUMBERS}
    heartbeat = properties.number("heartbeat.interval.ms") or min(1000, numbers["session.timeout.ms"] // 4)
    numbers["heartbeat.interval.ms"] = heartbeat
    for smaller, larger in _MUST_BE_LESS:
        if numbers[smaller] >= numbers[larger]:
            raise UserError(f"client setting {smaller} must be less than {larger}, which is {numbers[larger]}")
    return {key.replace(".", "_"): value for key, value in numbers.items()}
