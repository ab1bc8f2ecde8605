"""Sends each request at its time, whatever became of the earlier ones, and counts latency from that time."""

import asyncio
import errno
import itertools
import os
import resource
import socket
import ssl
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from time import perf_counter, thread_time
from typing import Any

import uvloop

from tidegate.contract.errors import TidegateError
from tidegate.ops.load.connection import Connection
from tidegate.ops.load.request import Origin, Request, prepare
from tidegate.ops.load.result import Result, is_ok

OnReply = Callable[[float, float, int], None]

# Bounds memory, and stays inside Linux's 28,000 ephemeral ports.
MAX_IN_FLIGHT = 20_000
SPARE_FILES = 64
# A generator that is behind reads replies after this many sends, which frees their connections.
BATCH = 64
# libuv's timers count whole milliseconds, and a shorter wait would spin.
TICK_SECONDS = 0.001
SWEEP_SECONDS = 0.02
OUR_FAULT = {errno.EMFILE, errno.ENFILE, errno.EADDRNOTAVAIL, errno.ENOBUFS}


def run(
    urls: list[str],
    send_times: Iterable[float],
    *,
    headers: Mapping[str, str] = {},
    timeout: float = 10,
    on_reply: OnReply | None = None,
) -> Result:
    """GET the URLs in turn, one at each of the rising `send_times`, in seconds from the start.

    `on_reply` gets the intended send time, the latency from it, and the status, or 0 for an error or a
    timeout. Ctrl-C returns what was measured, with `interrupted` set.
    """
    if not urls:
        raise TidegateError("There is no URL to load. Name at least one.")
    requests = [prepare(url, headers) for url in urls]
    return uvloop.run(Run(requests, send_times, timeout, on_reply).measure())


@dataclass(slots=True, eq=False)
class Flight:
    due: float
    request: Request
    connection: Connection | None = None
    connecting: asyncio.Task[None] | None = None
    bytes: int = 0


class Run:
    def __init__(
        self, requests: list[Request], send_times: Iterable[float], timeout: float, on_reply: OnReply | None
    ) -> None:
        self.schedule = map(Flight, send_times, itertools.cycle(requests))
        self.timeout = timeout
        self.on_reply = on_reply
        self.tls = ssl.create_default_context() if any(each.origin.tls for each in requests) else None
        self.max_in_flight = _make_room_for_sockets()
        self.idle: defaultdict[tuple[Origin, type[Connection]], list[Connection]] = defaultdict(list)
        # An ordered set: the oldest is first.
        self.flights: dict[Flight, None] = {}
        self.result = Result()

    async def measure(self) -> Result:
        self.loop = asyncio.get_running_loop()
        self.ended: asyncio.Future[None] = self.loop.create_future()
        self.loop.set_exception_handler(self._crash)
        self.next = next(self.schedule, None)
        self.start, cpu_at_start = perf_counter(), thread_time()
        try:
            self._send_due()
            self._expire()
            await self.ended
        except asyncio.CancelledError:  # How asyncio delivers Ctrl-C.
            self.result.interrupted = True
        finally:
            self.result.seconds = perf_counter() - self.start
            self.result.cpu_seconds = thread_time() - cpu_at_start
            self.result.unfinished = len(self.flights)
            self.next = None
            for flight in self.flights:
                abandon(flight)
            self.flights.clear()
            for connection in itertools.chain(*self.idle.values()):
                connection.close()
        return self.result

    def protocol_for(self, flight: Flight) -> type[Connection]:
        return Connection

    def _send_due(self) -> None:
        for _ in range(BATCH):
            if not (flight := self.next):
                return
            lag = perf_counter() - self.start - flight.due
            if lag < 0 or (len(self.flights) >= self.max_in_flight and lag < self.timeout):
                self.loop.call_later(max(-lag, TICK_SECONDS), self._send_due)
                return
            self.next = next(self.schedule, None)
            self.result.send_lag.record(lag)
            self.flights[flight] = None
            if lag < self.timeout:
                self._send(flight)
            else:
                self.result.unsent += 1
                self._finish(flight, 0, "not sent in time")
        self.loop.call_soon(self._send_due)

    def _send(self, flight: Flight) -> None:
        idle = self.idle[flight.request.origin, self.protocol_for(flight)]
        while idle:
            connection = idle.pop()
            if connection.reusable and not connection.transport.is_closing():
                flight.connection = connection
                connection.send(flight.request.message, partial(self._answered, flight))
                return
        flight.connecting = self.loop.create_task(self._connect(flight))

    async def _connect(self, flight: Flight) -> None:
        host, port, tls = flight.request.origin
        try:
            _, connection = await self.loop.create_connection(
                self.protocol_for(flight), host, port, ssl=self.tls if tls else None
            )
        except OSError as error:
            self.result.unsent += error.errno in OUR_FAULT
            self._finish(flight, 0, _cause(error))
            return
        self.result.connections += 1
        if connection.transport.is_closing():
            self._finish(flight, 0, "closed before the request")
            return
        flight.connection = connection
        connection.send(flight.request.message, partial(self._answered, flight))

    def _answered(self, flight: Flight, status: int, error: str) -> None:
        connection, flight.connection = flight.connection, None
        assert connection
        flight.bytes += connection.received
        if connection.reusable:
            self.idle[flight.request.origin, type(connection)].append(connection)
        else:
            connection.close()
        if connection.received or flight.connecting:
            self._finish(flight, status, error)
        else:
            # The server closed a kept connection as we wrote. Like a browser, try once on a new one.
            self.result.resent += 1
            flight.connecting = self.loop.create_task(self._connect(flight))

    def _finish(self, flight: Flight, status: int, error: str) -> None:
        latency = perf_counter() - self.start - flight.due
        del self.flights[flight]
        if status and latency > self.timeout:
            status, error = 0, "timed out"
        self.result.latency.record(latency)
        if status:
            self.result.statuses[status] += 1
            if is_ok(status):
                self.result.ok_latency.record(latency)
                self.result.ok_bytes += flight.bytes
        else:
            self.result.errors[error] += 1
        if self.on_reply:
            self.on_reply(flight.due, latency, status)
        self._end_if_done()

    def _expire(self) -> None:
        cutoff = perf_counter() - self.start - self.timeout
        for flight in list(itertools.takewhile(lambda flight: flight.due < cutoff, self.flights)):
            abandon(flight)
            self._finish(flight, 0, "timed out")
        self._end_if_done()
        self.loop.call_later(SWEEP_SECONDS, self._expire)

    def _end_if_done(self) -> None:
        if not (self.next or self.flights or self.ended.done()):
            self.ended.set_result(None)

    def _crash(self, _: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        """The loop would log a callback's exception and carry on, perhaps forever."""
        if not self.ended.done():
            self.ended.set_exception(context.get("exception") or RuntimeError(context["message"]))


def abandon(flight: Flight) -> None:
    if flight.connecting:
        flight.connecting.cancel()
    if flight.connection:
        flight.connection.close()


def _make_room_for_sockets() -> int:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = max(soft, MAX_IN_FLIGHT + SPARE_FILES)
    files = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))
    return max(1, min(MAX_IN_FLIGHT, files - SPARE_FILES))


def _cause(error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"certificate not trusted: {error.verify_message}"
    if isinstance(error, ssl.SSLError):
        return "TLS handshake failed"
    if isinstance(error, socket.gaierror):
        return "host name not found"
    return os.strerror(error.errno).lower() if error.errno else "could not connect"
