"""Who may use the server, and what its page may load."""

import hashlib
import hmac
import ipaddress
import secrets
from dataclasses import dataclass
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src 'self' blob:; media-src blob:; base-uri 'none'; form-action 'self'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True, slots=True)
class Access:
    token: str | None = None
    host: str = "localhost"  # as the user named it

    @classmethod
    def of(cls, host: str, bound_address: str, token: str | None) -> "Access":
        """A server that other machines can reach always has a token."""
        if not token and not _is_loopback(bound_address):
            token = secrets.token_urlsafe(24)
        return cls(token or None, host.lower())


def guard(access: Access) -> Middleware:
    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        _refuse_other_sites(request)
        if access.token:
            _require_token(request, access.token)
        else:
            _require_own_name(request, access.host)
        return await handler(request)

    return check


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-cache")


def _refuse_other_sites(request: web.Request) -> None:
    """They may only link to the page, which is how a search is shared."""
    headers = request.headers
    origin = headers.get("Origin")
    is_link = request.path == "/" and headers.get("Sec-Fetch-Dest") == "document"
    is_foreign = headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
    if (origin is not None and origin.partition("://")[2].lower() != request.host.lower()) or (
        is_foreign and not is_link
    ):
        raise web.HTTPForbidden(text="Requests from other sites are refused.")


def _require_own_name(request: web.Request, host: str) -> None:
    """Another site can point its own name at 127.0.0.1. A token makes that useless too."""
    try:
        name = urlsplit(f"//{request.host}").hostname or ""
    except ValueError:
        name = ""
    if name not in ("localhost", host) and not _is_loopback(name):
        raise web.HTTPForbidden(
            text="This server answers only as localhost. For other names, set GROUNDING_TOKEN."
        )


def _require_token(request: web.Request, token: str) -> None:
    proof = _digest(token)
    cookie = f"grounding-{_digest(proof)[:8]}"  # servers on one host share their cookies

    def proves(given: str) -> bool:
        return hmac.compare_digest(_digest(given), proof)

    if request.path == "/" and proves(request.query.get("token", "")):
        # The token leaves the address, so that sharing a search does not give it away.
        onward = web.HTTPSeeOther(request.rel_url.without_query_params("token"))
        onward.set_cookie(cookie, proof, httponly=True, samesite="Lax")
        raise onward
    bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
    has_cookie = hmac.compare_digest(_digest(request.cookies.get(cookie, "")), _digest(proof))
    if not (has_cookie or proves(bearer)):
        raise web.HTTPUnauthorized(
            text="This server needs its token. Open the address that `grounding serve` printed.",
            headers={"WWW-Authenticate": "Bearer"},
        )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False
