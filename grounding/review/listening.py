"""Opening a port, and serving on it until interrupted."""

import ipaddress
import socket
from collections.abc import Callable
from urllib.parse import urlencode

from aiohttp import web

from grounding.errors import InputError


def listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        return socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"cannot listen on {host}, port {port}: {getattr(error, 'strerror', error)}. Choose "
            "another --port or --host; --port 0 takes any that is free."
        ) from error


def page_address(listener: socket.socket, token: str) -> str:
    host, port = listener.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        host = socket.gethostname()
    query = urlencode({"token": token})
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/?{query}"


def serve_forever(app: web.Application, listener: socket.socket, ready: Callable[[], None]) -> None:
    web.run_app(
        app,
        sock=listener,
        print=lambda _: ready(),
        access_log=None,
        handler_cancellation=True,  # work that the page no longer waits for is dropped
        shutdown_timeout=2,
    )
