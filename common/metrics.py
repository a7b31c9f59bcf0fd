"""Prometheus metrics and the health check of one process."""

import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

from prometheus_client import CollectorRegistry, ProcessCollector, make_wsgi_app
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.exposition import ThreadingWSGIServer

from common import health
from common.errors import InputError
from common.process import log
from common.process_options import ProcessOptions


class Refusals:
    """Counts refused messages and connections, and logs ever fewer of them."""

    def __init__(self) -> None:
        self.count = self.connections = self._ours = 0

    def note(self, reason: str) -> None:
        self.count += 1
        if self.count.bit_count() == 1:
            log.warning("refused a message (%d so far): %.300r", self.count, reason)

    def note_connection(self) -> None:
        self.connections += 1
        if self.connections.bit_count() == 1:
            log.warning("refused a connection (%d so far) in its handshake", self.connections)

    def note_ours(self, peer: str, reason: str) -> None:
        self._ours += 1
        if self._ours.bit_count() == 1:
            log.warning(
                "%s refused a message of ours (%d so far): %.300r", peer, self._ours, reason
            )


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
        self.add(
            "refused_connections_total",
            "Handshakes that failed.",
            lambda: self.refusals.connections,
        )
        self._server: WSGIServer | None = None

    def add(self, name: str, help_text: str, read: Callable[[], float | None]) -> None:
        """A counter if the name ends in _total, else a gauge. It is absent while None."""
        self._readers[self._prefix + name] = (help_text, read)

    def collect(self) -> Iterator[Metric]:
        for name, (help_text, read) in list(self._readers.items()):
            if (value := read()) is not None:
                family = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
                yield family(name, help_text, value=value)

    def serve(self, options: ProcessOptions) -> None:
        """Call it once the process is ready. From then on its loop must `health.beat`."""
        if options.metrics_port is not None:
            self._listen(options.metrics_host, options.metrics_port)
        health.start_watch(options.stall_seconds)

    def _listen(self, host: str, port: int) -> None:
        try:
            server = make_server(host, port, self._respond, ThreadingWSGIServer, _QuietHandler)
        except (OSError, TypeError) as error:  # the second is for a name that cannot be encoded
            raise InputError(f"cannot serve metrics on {host}:{port}: {error}") from None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self._server = server

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Frees the port for the next run in this process."""
        health.end_watch()
        if self._server:
            self._server.shutdown()
            self._server.server_close()

    def _respond(self, request: dict[str, Any], start: Callable[..., Any]) -> Iterable[bytes]:
        if request["PATH_INFO"] == "/metrics":
            return make_wsgi_app(self._registry)(request, start)
        status = "404 Not Found"
        if request["PATH_INFO"] == "/healthz":
            status = "503 Service Unavailable" if health.is_stalled() else "200 OK"
        start(status, [("Content-Type", "text/plain")])
        return [f"{status}\n".encode()]
