"""Who may use the server, and what its page may load."""

import hashlib
import hmac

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


def guard(token: str) -> Middleware:
    """Every request needs the token, since even loopback is open to all the machine's users."""

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        _refuse_other_sites(request)
        _require_token(request, token)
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


def _require_token(request: web.Request, token: str) -> None:
    proof = _digest(token)
    # All ports of a host share their cookies. A restart replaces this one, so none pile up.
    cookie = f"grounding-{_digest(request.host)[:8]}"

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
