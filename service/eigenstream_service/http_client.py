"""The service's one way to ask an HTTP server: a Schema Registry, or an OAuth token endpoint."""

import json
import ssl
from collections.abc import Mapping
from typing import Any, NamedTuple

from eigenstream_service.errors import UnavailableError, UserError

# Far above any schema or token, so that only a wrong URL reaches it.
_MAX_REPLY_BYTES = 16 << 20


class Reply(NamedTuple):
    """A status, and the JSON object that came with it. `fields` is empty if the body was anything else."""

    status: int
    fields: dict[str, Any]

    @property
    def temporary(self) -> bool:
        """Whether the server may answer the same request differently later."""
        return self.status >= 500 or self.status in (408, 429)


class JsonServer:
    """Safe to share between threads. The usual proxy variables apply, and no login follows a redirect to another host.

    Args:
        name: What errors call the server. It must hold no secret.
        trust_setting: The client setting that errors name when the certificate is not trusted.
        tls: By default, the system's authorities are trusted.
    """

    def __init__(self, name: str, trust_setting: str, tls: ssl.SSLContext | None, timeout: float) -> None:
        import httpx  # most runs never ask an HTTP server

        self.name, self._trust_setting = name, trust_setting
        self._client = httpx.Client(verify=tls or ssl.create_default_context(), timeout=timeout, follow_redirects=True)

    def ask(self, url: str, headers: Mapping[str, str], form: Mapping[str, str] | None = None) -> Reply:
        """GET, or POST a form. Raises UnavailableError for no answer, and UserError for an untrusted certificate."""
        import httpx

        body = bytearray()
        try:
            with self._client.stream("GET" if form is None else "POST", url, headers=headers, data=form) as response:
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > _MAX_REPLY_BYTES:
                        break
        except httpx.InvalidURL:
            raise UserError(f"the URL of {self.name} is not valid") from None
        except httpx.RequestError as error:
            raise self._explain(error) from None
        try:
            return Reply(response.status_code, dict(json.loads(body)))
        except (ValueError, TypeError, RecursionError):
            return Reply(response.status_code, {})

    def _explain(self, error: BaseException) -> Exception:
        while cause := error.__cause__ or error.__context__:
            error = cause
        if isinstance(error, ssl.SSLCertVerificationError):
            return UserError(
                f"the certificate of {self.name} is not trusted ({error.verify_message.rstrip('.')}): "
                f"check the URL's host, and set {self._trust_setting}"
            )
        # Only the system's own words are shown: the library's may quote a header, and so a password.
        cause_text = error.strerror if isinstance(error, OSError) else None
        return UnavailableError(f"{self.name} does not answer: {cause_text or type(error).__name__}")
