"""OAUTHBEARER tokens: from an identity provider by the client-credentials grant, or from a file."""

import base64
import json
import threading
import time
import urllib.error
import urllib.request
from http.client import HTTPException
from pathlib import Path
from urllib.parse import quote_plus, urlencode, urlsplit

from kafka.errors import KafkaConnectionError
from kafka.net.sasl.oauth import AbstractTokenProvider

from eigenstream_service.errors import UserError

_KEY = "sasl.oauthbearer.token.endpoint.url"
_TIMEOUT = 4.0  # the network thread waits for this, so it must be well inside the session timeout
_LONGEST_ANSWER = 1 << 20


class TokenSource(AbstractTokenProvider):  # type: ignore[misc]
    """Shared by all connections, each of which asks when it logs in."""

    def __init__(
        self, url: str, client_id: str | None, secret: str | None, scope: str | None, extensions: dict[str, str]
    ) -> None:
        self._url, self._client_id, self._secret = url, client_id, secret
        self._scope, self._extensions = scope, extensions
        self._lock = threading.Lock()
        self._token, self._renew_at = "", 0.0

    def validate(self) -> None:
        if not self._url.startswith(("https://", "http://", "file:")):
            raise UserError(f"OAUTHBEARER needs client setting {_KEY}, as an https or a file URL")
        if not self._url.startswith("file:") and not (self._client_id and self._secret):
            raise UserError(
                "OAUTHBEARER needs sasl.oauthbearer.client.id and sasl.oauthbearer.client.secret, "
                "or clientId and clientSecret in sasl.jaas.config"
            )

    def extensions(self) -> dict[str, str]:
        return self._extensions

    def token(self) -> str:
        if self._url.startswith("file:"):
            try:
                return Path(urllib.request.url2pathname(urlsplit(self._url).path)).read_text().strip()
            except OSError as error:
                raise UserError(f"cannot read the token file of {_KEY}: {error.strerror}") from None
        with self._lock:
            if time.monotonic() >= self._renew_at:
                self._token, lifetime = self._request()
                self._renew_at = time.monotonic() + 0.8 * lifetime
            return self._token

    def _request(self) -> tuple[str, float]:
        form = {"grant_type": "client_credentials"} | ({"scope": self._scope} if self._scope else {})
        login = f"{quote_plus(self._client_id or '')}:{quote_plus(self._secret or '')}"
        try:
            request = urllib.request.Request(self._url, urlencode(form).encode(), {"Accept": "application/json"})
            request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(login.encode()).decode()}")
            with urllib.request.urlopen(request, timeout=_TIMEOUT) as response:
                answer = json.loads(response.read(_LONGEST_ANSWER))
            return str(answer["access_token"]), float(answer.get("expires_in", 60))
        except urllib.error.HTTPError as error:
            if error.code >= 500 or error.code == 429:
                raise KafkaConnectionError(f"the server of {_KEY} answers HTTP {error.code}") from None
            raise UserError(
                f"the server of {_KEY} refused a token (HTTP {error.code}): check the client id, secret and scope"
            ) from None
        except (OSError, HTTPException) as error:
            cause = type(getattr(error, "reason", error)).__name__
            raise KafkaConnectionError(f"the server of {_KEY} does not answer: {cause}") from None
        except (ValueError, KeyError, TypeError):
            raise UserError(f"client setting {_KEY} is not a token endpoint") from None
