"""One set of options for all of the service's clients, each of which takes those that it knows."""

import re
import ssl
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from eigenstream_service.errors import UserError
from eigenstream_service.kafka.config.keys import review_leftovers
from eigenstream_service.kafka.config.login import LoginSettings
from eigenstream_service.kafka.config.oauth import Grant, TokenProvider, TokenSource
from eigenstream_service.kafka.config.properties import Properties
from eigenstream_service.kafka.config.tls import TlsSettings
from eigenstream_service.settings.connection import ConnectionSettings

_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
_REGISTRY_PREFIXES = ("schema.registry.", "basic.auth.", "bearer.auth.")
_SERVER = re.compile(r"(?:\w+://)?((?:[\w.-]+|\[[\w:.%]+\])(?::(\d{1,5}))?)")

_LONGEST_FETCH_WAIT_MS = 500
# The Java name, which is also kafka-python's; our default; then librdkafka's names where they differ.
_NUMBERS: tuple[tuple[str, int, tuple[str, ...]], ...] = (
    ("session.timeout.ms", 8000, ()),
    ("max.poll.interval.ms", 300_000, ()),
    ("bootstrap.timeout.ms", 10_000, ()),
    ("request.timeout.ms", 15_000, ()),
    ("socket.connection.setup.timeout.ms", 10_000, ()),
    # Azure drops a connection that is idle for 240 s, without a word.
    ("connections.max.idle.ms", 180_000, ()),
    ("reconnect.backoff.ms", 50, ()),
    ("reconnect.backoff.max.ms", 1000, ()),
    ("retry.backoff.ms", 100, ()),
    ("metadata.max.age.ms", 5000, ("topic.metadata.refresh.interval.ms",)),
    ("fetch.min.bytes", 1, ()),
    ("fetch.max.wait.ms", _LONGEST_FETCH_WAIT_MS, ("fetch.wait.max.ms",)),
    ("fetch.max.bytes", 16 << 20, ()),
    ("max.partition.fetch.bytes", 4 << 20, ("fetch.message.max.bytes",)),
    ("receive.message.max.bytes", 128 << 20, ()),
    ("batch.size", 256 << 10, ()),
    # A broker's own default for a request, so that the topics' limits decide.
    ("max.request.size", 100 << 20, ("message.max.bytes",)),
)


@dataclass(frozen=True)
class ClientConfig:
    """Both mappings hold secrets. `registry` has the Schema Registry's keys, dotted, and `registry_token` its OAuth."""

    options: Mapping[str, Any] = field(repr=False)
    registry: Mapping[str, str] = field(repr=False)
    registry_tls: ssl.SSLContext | None
    registry_token: Callable[[], str] | None = field(repr=False)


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
    own_tls = TlsSettings(properties, "schema.registry.ssl.")
    registry_tls = own_tls.context() if own_tls.given else None
    return ClientConfig(options, registry, registry_tls, _registry_token(registry, registry_tls, options))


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
    """A value that suits the usual clients' defaults must work with ours, so a default moves to make room for it."""
    given = {key: properties.number(key, *others) for key, _, others in _NUMBERS}
    numbers = {key: given[key] or default for key, default, _ in _NUMBERS}

    heartbeat = properties.number("heartbeat.interval.ms")
    if heartbeat and not given["session.timeout.ms"]:  # Kafka advises three heartbeats to a session
        numbers["session.timeout.ms"] = max(numbers["session.timeout.ms"], 3 * heartbeat)
    session = numbers["session.timeout.ms"]
    if heartbeat and heartbeat >= session:
        raise UserError(
            f"client setting heartbeat.interval.ms must be less than session.timeout.ms, which is {session}"
        )
    numbers["heartbeat.interval.ms"] = heartbeat or min(1000, session // 4)

    # A fetch that waits at the broker holds up a seek, a rebalance and the readiness probe behind it.
    waits = numbers["fetch.max.wait.ms"], _LONGEST_FETCH_WAIT_MS, numbers["request.timeout.ms"] // 2
    numbers["fetch.max.wait.ms"] = min(waits)
    # A response holds a fetch, and beyond that perhaps one batch and the protocol's own fields.
    numbers["receive.message.max.bytes"] = max(numbers["receive.message.max.bytes"], 2 * numbers["fetch.max.bytes"])
    numbers["batch.size"] = min(numbers["batch.size"], numbers["max.request.size"])
    return {key.replace(".", "_"): value for key, value in numbers.items()}


def _registry_token(
    registry: Mapping[str, str], tls: ssl.SSLContext | None, options: Mapping[str, Any]
) -> Callable[[], str] | None:
    """The registry's own OAuth grant if it has one, or else that of the brokers."""

    def setting(name: str) -> str | None:
        return registry.get(f"schema.registry.bearer.auth.{name}") or registry.get(f"bearer.auth.{name}")

    if (setting("credentials.source") or "").upper() != "OAUTHBEARER":
        provider: TokenProvider | None = options.get("sasl_oauth_token_provider")
        return provider.source.token if provider else None
    grant = Grant(
        url_key="bearer.auth.issuer.endpoint.url",
        client_keys="bearer.auth.client.id and bearer.auth.client.secret",
        url=setting("issuer.endpoint.url"),
        client_id=setting("client.id"),
        secret=setting("client.secret"),
        scope=setting("scope"),
    )
    return TokenSource(grant, tls, "schema.registry.ssl.truststore.location").token
