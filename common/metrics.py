"""Prometheus metrics and the health check of one process."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

from prometheus_client import CollectorRegistry, ProcessCollector, make_wsgi_app
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.exposition import ThreadingWSGIServer

from common.errors import InputError
from common.metrics_options import MetricsOptions
from common.process import log

STALLED_SECONDS = 120.0


class Refusals:
    """Counts refused messages, and logs ever fewer of them."""

    def __init__(self) -> None:
        self.count = 0

    def note(self, reason: str) -> None:
        self.count += 1
        if self.count.bit_count() == 1:
            log.warning("refused a message (%d so far): %.300r", self.count, reason)


class _QuietHandler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, format: str, *args: Any) -> None:
        """Scrapes are not news."""


class Metrics:
    """Values are read when Prometheus scrapes, so the hot loops pay nothing for them."""

    def __init__(self, role: str) -> None:
        self._prefix = f"pcrl_{role}_"
        self._readers: dict[str, tuple[str, Callable[[], float | None]]] = {}
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        self.refusals = Refusals()
        self.add("refused_messages_total", "Messages refused.", lambda: self.refusals.count)
        self._server: WSGIServer | None = None
        self.beat()

    def add(self, name: str, help_text: str, read: Callable[[], float | None]) -> None:
        """A counter if the name ends in _total, else a gauge. It is absent while None."""
        self._readers[self._prefix + name] = (help_text, read)

    def collect(self) -> Iterator[Metric]:
        for name, (help_text, read) in list(self._readers.items()):
            if (value := read()) is not None:
                family = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
                yield family(name, help_text, value=value)

    def beat(self) -> None:
        """Tell the health check that the process's own loop is turning."""
        self._last_beat = time.monotonic()

    def serve(self, options: MetricsOptions) -> None:
        if options.metrics_port is None:
            return
        host, port = options.metrics_host, options.metrics_port
        try:
            server = make_server(host, port, self._respond, ThreadingWSGIServer, _QuietHandler)
        except OSError as error:
            raise InputError(f"cannot serve metrics on {host}:{port}: {error.strerror}") from None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self._server = server

    def close(self) -> None:
        """Frees the port for the next run in this process."""
        if self._server:
            self._server.shutdown()
            self._server.server_close()

    def _respond(self, request: dict[str, Any], start: Callable[..., Any]) -> Iterable[bytes]:
        if request["PATH_INFO"] == "/metrics":
            return make_wsgi_app(self._registry)(request, start)
        status = "404 Not Found"
        if request["PATH_INFO"] == "/healthz":
            stalled = time.monotonic() - self._last_beat > STALLED_SECONDS
            status = "503 Service Unavailable" if stalled else "200 OK"
        start(status, [("Content-Type", "text/plain")])
        return [f"{status}\n".encode()]
