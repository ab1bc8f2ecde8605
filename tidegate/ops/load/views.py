"""Page views: a page and then its files count as one request, which ends with the last of them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import uvloop

from tidegate.ops.load.engine import Flight, OnReply, Run, abandon
from tidegate.ops.load.page_files import Page
from tidegate.ops.load.request import Request, prepare
from tidegate.ops.load.result import Result, is_ok

# What browsers open to one host over HTTP/1.1.
CONNECTIONS = 6
ENCODINGS = {"Accept-Encoding": "gzip, br"}


def run(
    pages: list[Page],
    send_times: Iterable[float],
    *,
    headers: Mapping[str, str] = {},
    timeout: float = 10,
    on_reply: OnReply | None = None,
) -> Result:
    """As `engine.run`, for readers whose browsers hold none of the files."""
    headers = {**ENCODINGS, **headers}
    files = {prepare(page.url, headers): [prepare(file, headers) for file in page.files] for page in pages}

    class NewReaders(ViewRun):
        def files_of(self, page: Flight) -> Sequence[Request]:
            return files[page.request]

    requests = [prepare(page.url, headers) for page in pages]
    return uvloop.run(NewReaders(requests, send_times, timeout, on_reply).measure())


@dataclass(slots=True)
class View:
    page: Flight
    status: int
    unsent: Iterator[Request]
    loading: set[Flight] = field(default_factory=set)


class ViewRun(Run):
    def __init__(
        self, requests: list[Request], send_times: Iterable[float], timeout: float, on_reply: OnReply | None
    ) -> None:
        super().__init__(requests, send_times, timeout, on_reply)
        # By the flights of its page and of its files. Only the page's is among `flights`.
        self._views: dict[Flight, View] = {}

    def files_of(self, page: Flight) -> Sequence[Request]:
        raise NotImplementedError

    def end_view(self, page: Flight, status: int, error: str) -> None:
        super()._finish(page, status, error)

    async def measure(self) -> Result:
        try:
            return await super().measure()
        finally:
            for flight in self._views:
                abandon(flight)

    def _finish(self, flight: Flight, status: int, error: str) -> None:
        view = self._views.get(flight)
        if view is None:
            files = self.files_of(flight) if is_ok(status) else ()
            view = self._views[flight] = View(flight, status, iter(files))
        elif flight is not view.page:
            del self._views[flight]
            view.loading.remove(flight)
            view.page.bytes += flight.bytes
            if not is_ok(status):
                path = flight.request.message.split()[1].decode()
                status, error = 0, f"{status or error} for {path}"
        if is_ok(status):
            while len(view.loading) < CONNECTIONS and (request := next(view.unsent, None)):
                view.loading.add(file := Flight(view.page.due, request))
                self._views[file] = view
                self._send(file)
            if view.loading:
                return
            status = view.status
        for file in view.loading:
            abandon(file)
            del self._views[file]
        del self._views[view.page]
        self.end_view(view.page, status, error)
