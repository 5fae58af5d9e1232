"""Who is answered. The dashboard has no login, so where it listens decides who may see it."""

from collections.abc import Collection
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from eigenstream_service.settings.viewing import HttpSettings

_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-cache",
}
_CLOSED = (
    "The dashboard is closed, because the service listens beyond loopback and the page has no login.\n"
    "Start the service with --expose-dashboard to open it to all who can reach this port, "
    "or use `eigenstream watch`."
)
_FOREIGN_HOST = "This host name is not served. If it is yours, start the service with --allowed-host NAME."


@dataclass(frozen=True)
class Policy:
    settings: HttpSettings
    bound_to: str
    probes: Collection[str]

    def refusal(self, path: str, host_header: str) -> str | None:
        if not ip_address(self.bound_to).is_loopback:
            if path in self.probes:
                return None
            if not self.settings.expose_dashboard:
                return _CLOSED
        return None if self._is_ours(host_header) else _FOREIGN_HOST

    def _is_ours(self, host_header: str) -> bool:
        """Any site can point its own name at this address, and a browser would then let it read us."""
        names = ("localhost", self.settings.http_address[0], *self.settings.allowed_host)
        try:
            host = urlsplit(f"//{host_header}").hostname or ""
            if host in map(str.lower, names):
                return True
            return ip_address(host).is_loopback or not ip_address(self.bound_to).is_loopback
        except ValueError:
            return False


class Guard:
    """ASGI middleware that applies a policy, and tells browsers to run nothing but the page's own files."""

    def __init__(self, app: ASGIApp, policy: Policy) -> None:
        self._app, self._policy = app, policy

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self._policy.refusal(scope["path"], Headers(scope=scope).get("host", ""))
        answer = PlainTextResponse(f"{refusal}\n", 403) if refusal else self._app
        await answer(scope, receive, send_with_headers)
