"""What becomes of the keys that set nothing: those that the service decides, and those it has no use for."""

import difflib
import logging
import re

from eigenstream_service.errors import UserError
from eigenstream_service.kafka.config.properties import Properties

logger = logging.getLogger(__name__)

# Key, the values that agree with what the service does anyway, and why it has no choice.
_DECIDED: tuple[tuple[str, tuple[str, ...], str], ...] = (
    ("group.id", (), "the group is named by --group"),
    ("group.instance.id", (), "replicas are interchangeable members of their group"),
    ("group.protocol", ("classic",), "replicas use the classic group protocol"),
    ("partition.assignment.strategy", ("range",), "replicas save and hand over all their partitions at once"),
    ("enable.auto.commit", ("false",), "offsets are committed only after a checkpoint"),
    ("auto.offset.reset", ("earliest",), "reading starts at the checkpoint or the beginning; see `reset`"),
    ("isolation.level", ("read_committed",), "records of aborted transactions must not count"),
    ("check.crcs", ("true",), "every batch's checksum is verified"),
    ("allow.auto.create.topics", ("false",), "a mistyped topic must not be created"),
    ("acks", ("all", "-1"), "a checkpoint counts only once all in-sync replicas have it"),
    ("request.required.acks", ("all", "-1"), "a checkpoint counts only once all in-sync replicas have it"),
    ("enable.idempotence", ("true",), "a retried write must not be stored twice"),
    ("transactional.id", (), "the service needs no transactions"),
    ("retries", (), "a write is retried until it succeeds"),
    ("delivery.timeout.ms", (), "a write is retried until it succeeds"),
)

# Every other setting of the Java clients (4.3) and librdkafka (2.x). None of them changes anything here.
_HARMLESS = re.compile(
    r"""(key|value)\.(de)?serializer | (auto\.commit|statistics|coordinator\.query)\.interval\.ms | max\.poll\.records
    | (linger|max\.block|default\.api\.timeout|metadata\.max\.idle|retry\.backoff\.max|reconnect\.backoff\.jitter)\.ms
    | buffer\.memory | max\.in\.flight.* | (send|receive)\.buffer\.bytes | batch\.num\.messages | bootstrap\.controllers
    | api\.version\.(request|fallback).* | broker\.(version\.fallback|address\..*) | debug | compression\..*level
    | (log|metrics?|socket|share|internal|transaction|offset\.store|metadata\.recovery|queue|queued|queuing)\..*
    | (partitioner|interceptor|sticky\.partitioning).* | fetch\.(error|queue)\.backoff\.ms | exclude\.internal\.topics
    | topic\.(blacklist | metadata\.(propagation\.max\.ms | refresh\.(fast\..*|sparse)))
    | enable\.(auto\.offset\.store | gapless\.guarantee | metrics\.push | partition\.eof | random\.seed | sasl\..*)
    | message\.(copy\.max\.bytes|send\.max\.retries|timeout\.ms) | group\.(protocol\.type|remote\.assignor)
    | builtin\.features | plugin\.library\.paths | security\.providers | consume\.callback\.max\.messages
    | delivery\.report\.only\.error | produce\.offset\.report
    | (oauth\.)?ssl\.((key|trust)store\.type | (key|trust)manager\.algorithm | protocol | providers? | engine\..*
        | ca\.certificate\.stores | (curves|sigalgs)\.list | secure\.random\.implementation)
    | sasl\.(login\..* | client\.callback\.handler\.class | kerberos\..*)
    | sasl\.oauthbearer\.(method | config | grant\.type | clock\.skew\.seconds | (scope|sub)\.claim\.name
        | (assertion|expected|jwks|jwt|metadata)\..*)
    | auto\.(register\.schemas|commit\.enable) | use\.latest\.version""",
    re.VERBOSE,
)
_LOOKS_LIKE_A_KEY = re.compile(r"[a-z][a-z0-9]*(\.[a-z][a-z0-9]*)+")
_SIMILARITY = 0.88


def review_leftovers(properties: Properties) -> None:
    """A shared file may say what suits other programs, and is overruled. What was typed for us is refused."""
    for key, agreeable, reason in _DECIDED:
        value = properties.get(key)
        if value is None or value.lower() in agreeable:
            continue
        if key in properties.from_command_line:
            raise UserError(f"client setting {key} cannot be changed: {reason}")
        logger.warning("Client setting %s is overruled: %s.", key, reason)
    for key in sorted(properties.values.keys() - properties.asked):
        if not _HARMLESS.fullmatch(key):
            _report_unknown(key, properties)


def _report_unknown(key: str, properties: Properties) -> None:
    if key in ("username", "password"):
        raise UserError(f"client setting {key} stands alone: end each line of sasl.jaas.config with a backslash")
    if meant := difflib.get_close_matches(key.lower().replace("-", "."), properties.asked, 1, _SIMILARITY):
        raise UserError(f"client setting {key} is unknown: did you mean {meant[0]}?")
    # A stray line could be part of a password or a key.
    name = key if _LOOKS_LIKE_A_KEY.fullmatch(key) and properties.values[key] else "with no recognisable name"
    if key in properties.from_command_line:
        raise UserError(f"client setting {name} is unknown")
    logger.warning("Client setting %s is unknown, and is ignored.", name)
