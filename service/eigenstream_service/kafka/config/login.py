"""SASL, from Java's sasl.jaas.config or librdkafka's separate keys."""

import importlib.util
import re
from typing import Any

from eigenstream_service.errors import UserError
from eigenstream_service.kafka.config.oauth import Grant, TokenProvider, TokenSource
from eigenstream_service.kafka.config.properties import Properties
from eigenstream_service.kafka.config.tls import TlsSettings

_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM", "GSSAPI")
_JAAS_OPTION = re.compile(r"""([\w.$-]+)\s*=\s*(?:"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'|([^\s;]+))""")


class LoginSettings:
    """The keys that log in to the brokers. Nothing is checked or opened until `options` is called."""

    def __init__(self, properties: Properties) -> None:
        get = properties.get
        self._jaas = jaas = {
            name: re.sub(r"\\(.)", r"\1", double or single) or bare
            for name, double, single, bare in _JAAS_OPTION.findall(get("sasl.jaas.config") or "")
        }
        self._mechanism = properties.choice(("sasl.mechanism", "sasl.mechanisms"), _MECHANISMS)
        self._user = get("sasl.username", "sasl.plain.username") or jaas.get("username")
        self._password = get("sasl.password", "sasl.plain.password") or jaas.get("password")
        self._service = get("sasl.kerberos.service.name") or jaas.get("serviceName") or "kafka"
        self._handler = get("sasl.login.callback.handler.class") or ""

        def oauth(name: str, *in_jaas: str) -> str | None:
            value = get(f"sasl.oauthbearer.{name}", f"sasl.oauthbearer.client.credentials.{name}")
            return value or next((jaas[each] for each in in_jaas if each in jaas), None)

        listed = (each.strip().partition("=") for each in (oauth("extensions") or "").split(",") if each)
        extensions = {key.removeprefix("extension_"): v for key, v in jaas.items() if key.startswith("extension_")}
        self._extensions = extensions | {key: value for key, _, value in listed}
        self._grant = Grant(
            url_key="sasl.oauthbearer.token.endpoint.url",
            client_keys="sasl.oauthbearer.client.id and sasl.oauthbearer.client.secret, "
            "or clientId and clientSecret in sasl.jaas.config",
            url=oauth("token.endpoint.url", "oauth.token.endpoint.uri"),
            client_id=oauth("client.id", "clientId", "oauth.client.id"),
            secret=oauth("client.secret", "clientSecret", "oauth.client.secret"),
            scope=oauth("scope", "scope", "oauth.scope"),
            audience=get("oauth.audience") or jaas.get("oauth.audience"),
            urlencode=properties.choice(("sasl.oauthbearer.header.urlencode",), ("true", "false")) == "true",
        )
        # The token endpoint's own trust store, as Strimzi, Apache Kafka and librdkafka each spell it.
        in_jaas = Properties(None, (f"{key}={value}" for key, value in jaas.items()))
        self._token_tls = [
            TlsSettings(in_jaas, "oauth.ssl."),
            TlsSettings(properties, "oauth.ssl."),
            TlsSettings(in_jaas),
            TlsSettings(properties, "https."),
        ]

    def options(self) -> dict[str, Any]:
        chosen = {"sasl_mechanism": self._mechanism}
        match self._mechanism:
            case None:
                raise UserError(f"set client setting sasl.mechanism to one of {', '.join(_MECHANISMS)}")
            case "OAUTHBEARER":
                if "msk" in self._handler.lower():
                    raise UserError("for Amazon MSK, set client setting sasl.mechanism to AWS_MSK_IAM")
                return chosen | {"sasl_oauth_token_provider": TokenProvider(self._token_source(), self._extensions)}
            case "AWS_MSK_IAM":
                if self._jaas.keys() & {"awsProfileName", "awsRoleArn"}:
                    raise UserError("take the profile or role out of sasl.jaas.config, and set AWS_PROFILE instead")
                _check_aws()
                return chosen
            case "GSSAPI":
                _require_package("gssapi", "GSSAPI")
                return chosen | {"sasl_kerberos_service_name": self._service}
        if not (self._user and self._password):
            raise UserError(
                f"{self._mechanism} needs sasl.username and sasl.password, or both of them in sasl.jaas.config"
            )
        # SCRAM reserves these two characters, and the library sends them as they are.
        user = self._user if self._mechanism == "PLAIN" else self._user.replace("=", "=3D").replace(",", "=2C")
        return chosen | {"sasl_plain_username": user, "sasl_plain_password": self._password}

    def _token_source(self) -> TokenSource:
        tls = next((each.context() for each in self._token_tls if each.given), None)
        trust_keys = "oauth.ssl.truststore.location in sasl.jaas.config, or https.ca.location"
        return TokenSource(self._grant, tls, trust_keys)


def _require_package(name: str, mechanism: str) -> None:
    if importlib.util.find_spec(name) is None:
        raise UserError(f"sasl.mechanism {mechanism} needs one more package: pip install {name}")


def _check_aws() -> None:
    """Without this, missing credentials would look like a broker that cannot be reached."""
    _require_package("botocore", "AWS_MSK_IAM")
    session = importlib.import_module("botocore.session").Session()
    try:
        ready = session.get_config_variable("region") and session.get_credentials()
    except importlib.import_module("botocore.exceptions").BotoCoreError:
        ready = False
    if not ready:
        raise UserError("AWS_MSK_IAM needs AWS credentials and a region: set AWS_DEFAULT_REGION, or AWS_PROFILE")
