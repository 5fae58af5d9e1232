"""OAuth tokens: from an identity provider by the client-credentials grant, or from a file."""

import base64
import ssl
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote_plus, urlsplit
from urllib.request import url2pathname

from kafka.errors import KafkaConnectionError
from kafka.net.sasl.oauth import AbstractTokenProvider

from eigenstream_service.errors import UnavailableError, UserError
from eigenstream_service.http_client import JsonServer

# The network thread waits for this, so it must be well inside the session timeout.
_TIMEOUT = 4.0
# A token is renewed after this share of its life, as Java's client does.
_RENEW_AFTER = 0.8
_UNSTATED_LIFETIME = 60


@dataclass(frozen=True)
class Grant:
    """How to ask for a token.

    Attributes:
        url_key: The client setting that gave the URL, for errors.
        client_keys: The same for the id and the secret.
        urlencode: Whether the id and the secret are percent-encoded in the header. Few servers decode them.
    """

    url_key: str
    client_keys: str
    url: str | None
    client_id: str | None
    secret: str | None = field(repr=False)
    scope: str | None = None
    audience: str | None = None
    urlencode: bool = False


class TokenSource:
    """Safe to share between threads. `trust_key` is the setting that errors name if `tls` does not trust the server."""

    def __init__(self, grant: Grant, tls: ssl.SSLContext | None, trust_key: str) -> None:
        self._grant, self._url = grant, grant.url or ""
        self._server = None
        if not self._url.startswith(("https://", "http://", "file:")):
            raise UserError(f"OAUTHBEARER needs client setting {grant.url_key}, as an https or a file URL")
        if not self._url.startswith("file:"):
            if not (grant.client_id and grant.secret):
                raise UserError(f"OAUTHBEARER needs {grant.client_keys}")
            self._server = JsonServer(f"the token endpoint ({grant.url_key})", trust_key, tls, _TIMEOUT)
        self._lock = threading.Lock()
        self._token, self._renew_at = "", 0.0

    def token(self) -> str:
        """Raises UnavailableError while the server is away, and UserError if it refuses."""
        if self._server is None:
            try:
                return Path(url2pathname(urlsplit(self._url).path)).read_text().strip()
            except OSError as error:
                raise UserError(f"cannot read the token file of {self._grant.url_key}: {error.strerror}") from None
        with self._lock:
            if time.monotonic() >= self._renew_at:
                self._token, lifetime = self._request(self._server)
                self._renew_at = time.monotonic() + _RENEW_AFTER * lifetime
            return self._token

    def _request(self, server: JsonServer) -> tuple[str, float]:
        grant = self._grant
        form = {"grant_type": "client_credentials", "scope": grant.scope, "audience": grant.audience}
        parts = [grant.client_id or "", grant.secret or ""]
        login = base64.b64encode(":".join(map(quote_plus, parts) if grant.urlencode else parts).encode()).decode()
        headers = {"Accept": "application/json", "Authorization": f"Basic {login}"}
        reply = server.ask(self._url, headers, {key: value for key, value in form.items() if value})
        if reply.temporary:
            raise UnavailableError(f"{server.name} answers HTTP {reply.status}")
        if reply.status >= 400:
            raise UserError(
                f"{server.name} refused a token (HTTP {reply.status}): check the client id, secret, scope and audience"
            )
        try:
            return str(reply.fields["access_token"]), float(reply.fields.get("expires_in", _UNSTATED_LIFETIME))
        except (ValueError, KeyError, TypeError):
            raise UserError(f"client setting {grant.url_key} is not a token endpoint") from None


class TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    """A `TokenSource` as kafka-python takes it. Each connection asks when it logs in."""

    def __init__(self, source: TokenSource, extensions: dict[str, str]) -> None:
        self.source, self._extensions = source, extensions

    def extensions(self) -> dict[str, str]:
        return self._extensions

    def token(self) -> str:
        try:
            return self.source.token()
        except UnavailableError as error:
            raise KafkaConnectionError(str(error)) from error
