"""One server of a Schema Registry, and how to log in to it."""

import base64
import ssl
from collections.abc import Callable, Mapping
from urllib.parse import quote, unquote, urlsplit

from eigenstream_service.errors import UserError
from eigenstream_service.http_client import JsonServer, Reply

_TIMEOUT = 3.0  # a partition waits this long for each server before it reports an outage
_ACCEPT = "application/vnd.schemaregistry.v1+json, application/json"
# Confluent Cloud needs these beside a token.
_TOKEN_HEADERS = {
    "bearer.auth.logical.cluster": "target-sr-cluster",
    "bearer.auth.identity.pool.id": "Confluent-Identity-Pool-Id",
}
_OAUTH_SOURCES = ("OAUTHBEARER", "SASL_OAUTHBEARER_INHERIT")


class RegistryServer:
    """No error shows the login, not even one that is part of the URL.

    Args:
        properties: The client settings. Each may have `schema.registry.` in front.
        oauth_token: Gives a current token, if the settings ask for OAuth.
    """

    def __init__(
        self,
        url: str,
        properties: Mapping[str, str],
        tls: ssl.SSLContext | None = None,
        oauth_token: Callable[[], str] | None = None,
    ) -> None:
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and "@" not in parts.path
        except ValueError:
            valid = False
        if not valid:
            raise UserError("--schema-registry-url must look like https://HOST:PORT, with any login percent-encoded")

        def setting(key: str) -> str:
            return properties.get(f"schema.registry.{key}") or properties.get(key) or ""

        in_url, _, host = parts.netloc.rpartition("@")
        self.name = f"the schema registry at {host}"
        self._url = f"{parts.scheme}://{host}{parts.path.rstrip('/')}"
        self._server = JsonServer(self.name, "schema.registry.ssl.ca.location", tls, _TIMEOUT)
        self._headers = {"Accept": _ACCEPT}
        self._token: Callable[[], str] | None = None
        if login := setting("basic.auth.user.info") or unquote(in_url):
            self._headers["Authorization"] = "Basic " + base64.b64encode(login.encode()).decode()
        elif oauth_token and setting("bearer.auth.credentials.source").upper() in _OAUTH_SOURCES:
            self._token = oauth_token
        elif token := setting("bearer.auth.token"):
            self._token = lambda: token
        elif source := next(filter(setting, ("basic.auth.credentials.source", "bearer.auth.credentials.source")), None):
            raise UserError(f"client setting {source} needs basic.auth.user.info or bearer.auth.token beside it")
        if self._token:
            given = {header: setting(key) for key, header in _TOKEN_HEADERS.items()}
            self._headers |= {header: quote(value, safe=", ") for header, value in given.items() if value}

    def ask(self, path: str) -> Reply:
        """Raises UnavailableError for no answer, and UserError if the login or the certificate is wrong."""
        bearer = {"Authorization": "Bearer " + quote(self._token(), safe="+/=")} if self._token else {}
        reply = self._server.ask(self._url + path, self._headers | bearer)
        if reply.status in (401, 403):
            keys = "the bearer.auth settings" if self._token else "basic.auth.user.info"
            raise UserError(f"{self.name} refuses access (HTTP {reply.status}): check {keys} and the login's rights")
        return reply
