"""One HTTP/1.1 connection, with one request on it at a time. Bodies are read and dropped."""

import asyncio
from collections.abc import Callable
from typing import cast

import httptools


class Connection(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self) -> None:
        self.reusable = True
        self._parser = httptools.HttpResponseParser(self)
        self._done: Callable[[int, str], None] | None = None

    def send(self, message: bytes, done: Callable[[int, str], None]) -> None:
        """Calls `done` once, with the status, or with 0 and what went wrong."""
        self._done = done
        self._status = self.received = 0
        self._framed = self._complete = False
        self.transport.write(message)

    def close(self) -> None:
        self._done = None
        self.reusable = False
        self.transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if not self._done:  # Such as a 408 on an idle connection.
            self.close()
            return
        self.received += len(data)
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self.reusable = False
            if not self._complete:
                self._end(0, "not an HTTP reply")
                return
        if self._complete:
            self._end(self._status, "")

    def connection_lost(self, error: Exception | None) -> None:
        self.reusable = False
        if self._done:
            # A reply that states no length ends when the connection does.
            whole = self._status >= 200 and not self._framed and error is None
            self._end(*((self._status, "") if whole else (0, "closed before the reply ended")))

    def on_header(self, name: bytes, value: bytes) -> None:
        if name.lower() in (b"content-length", b"transfer-encoding"):
            self._framed = True

    def on_headers_complete(self) -> None:
        self._status = self._parser.get_status_code()

    def on_message_complete(self) -> None:
        if self._status >= 200:  # A 103 comes ahead of the real reply.
            self._complete = True
            self.reusable = self._parser.should_keep_alive()

    def _end(self, status: int, error: str) -> None:
        done, self._done = self._done, None
        if done:
            done(status, error)
