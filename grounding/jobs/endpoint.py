"""The HTTP endpoint of a job's metrics.

To Prometheus, a driver that ends between two scrapes looks like one that died. So a job that has
finished says so, and stays until each Prometheus that watches it has read that.
"""

import logging
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import CollectorRegistry, Gauge, make_wsgi_app

from grounding.errors import InputError

_SCRAPER_HEADER = "HTTP_X_PROMETHEUS_SCRAPE_TIMEOUT_SECONDS"  # a browser or curl sends none
_LONGEST_WAIT_S = 65.0  # Prometheus scrapes once a minute by default
_INTERVALS = 2.5  # to wait for a scraper, so that one of its scrapes may be lost
log = logging.getLogger(__name__)


class _Page:
    def __init__(self, metrics: CollectorRegistry) -> None:
        registry = CollectorRegistry(auto_describe=True)
        registry.register(metrics)
        meaning = "1 once the job has run to its end"
        Gauge("grounding_job_finished", meaning, registry=registry).set_function(
            lambda: self._is_finished
        )
        self._app, self._is_finished = make_wsgi_app(registry), False
        self._scraped_at: dict[str, float] = {}  # by the scraper's address
        self._awaited_until: dict[str, float] = {}
        self._changed = threading.Condition()

    def __call__(self, request: WSGIEnvironment, respond: StartResponse) -> Iterator[bytes]:
        is_last = self._is_finished
        scraper = request["REMOTE_ADDR"] if _SCRAPER_HEADER in request else None
        if scraper and not is_last:
            self._expect_again(scraper)
        yield from self._app(request, respond)
        if scraper and is_last:
            with self._changed:
                self._awaited_until.pop(scraper, None)
                self._changed.notify()

    def finish(self) -> None:
        with self._changed:
            self._is_finished = True
            while (left_s := max(self._awaited_until.values(), default=0) - time.monotonic()) > 0:
                log.info("waiting up to %.0f s for Prometheus to read the last metrics", left_s)
                self._changed.wait(left_s)

    def _expect_again(self, scraper: str) -> None:
        with self._changed:
            now = time.monotonic()
            interval_s = now - self._scraped_at.get(scraper, now - _LONGEST_WAIT_S)
            self._scraped_at[scraper] = now
            self._awaited_until[scraper] = now + min(_INTERVALS * interval_s, _LONGEST_WAIT_S)


class _QuietHandler(WSGIRequestHandler):
    def log_message(self, *_: object) -> None:
        """A line for each scrape would break up the progress display."""


class _Server(ThreadingMixIn, WSGIServer):
    """prometheus_client's own begins to answer before it can be given the page."""

    daemon_threads = True

    def __init__(self, host: str, port: int, page: _Page) -> None:
        self.address_family = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0][0]
        super().__init__((host, port), _QuietHandler)
        self.set_app(page)


@contextmanager
def serve(metrics: CollectorRegistry, host: str, port: int) -> Iterator[None]:
    """The job has finished if the block ends with no exception."""
    page = _Page(metrics)
    try:
        server = _Server(host, port, page)
    except OSError as error:
        raise InputError(
            f"cannot serve metrics on {host}:{port}: {error.strerror}. Choose another port."
        ) from error
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield
        page.finish()
    finally:
        server.shutdown()
        server.server_close()
