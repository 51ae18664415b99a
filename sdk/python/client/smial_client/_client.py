"""The calls that a scheduler makes."""

import os
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from functools import partial
from typing import TypeVar

import grpc
from typing_extensions import Self

from smial_client._connection import Connection, Error
from smial_client._messages import texts, unix_ms
from smial_client.link.v1.batch_pb2 import Batch
from smial_client.v1 import api_pb2 as api
from smial_client.v1 import scheduling_pb2 as scheduling
from smial_client.v1.experiment_pb2 import Experiment
from smial_client.v1.scheduling_pb2 import Accepted, Selection

T = TypeVar("T")
Page = TypeVar("Page", scheduling.WatchEventsResponse, scheduling.WatchResultsResponse)

_SUBMISSIONS_IN_CALL = 1000
# With one more request of the largest size, a call still fits the coordinator's 4 MiB.
_CALL_BYTES = 1 << 20
_PAUSE_S = 0.2


class Client(Connection):
    """Threads may share one. `url` and `token` default to `SMIAL_URL` and `SMIAL_TOKEN`.

    `submit`, `resubmit`, `events` and `results` wait `patience_s` for a coordinator that is away.
    """

    def __init__(self, url: str = "", token: str = "", patience_s: float = 300) -> None:
        super().__init__(url or _variable("SMIAL_URL"), token or _variable("SMIAL_TOKEN"))
        self.patience_s = patience_s

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def submit(self, requests: Iterable[api.SubmitRequest]) -> list[Accepted]:
        """Submits up to 1,000 to a call. After an error, those of earlier calls stay queued."""
        accepted: list[Accepted] = []
        for call in _calls(requests):
            method = "SchedulingService/SubmitMany"
            send = partial(self.call, method, call, scheduling.SubmitManyResponse)
            accepted += self._persist(send).experiments
        return accepted

    def events(
        self, after: int = 0, *, tags: Iterable[str] = (), until_now: bool = False
    ) -> Iterator[scheduling.Event]:
        """Each event once and in order, across lost connections and restarts."""
        request = scheduling.WatchEventsRequest(after=after, tags=texts(tags), until_now=until_now)
        for page in self._resuming("WatchEvents", request, scheduling.WatchEventsResponse):
            yield from page.events

    def results(
        self, after: int = 0, *, tags: Iterable[str] = (), until_now: bool = False
    ) -> Iterator[tuple[Experiment, int]]:
        """Likewise each experiment as it ends, with the position that follows it."""
        request = scheduling.WatchResultsRequest(after=after, tags=texts(tags), until_now=until_now)
        for result in self._resuming("WatchResults", request, scheduling.WatchResultsResponse):
            if result.HasField("experiment"):
                yield result.experiment, result.position

    def get(self, id: str) -> Experiment:
        return self.call("ExperimentService/Get", api.GetRequest(id=id), api.GetResponse).experiment

    def wait(self, id: str) -> Experiment:
        """The experiment in full, once it has ended."""
        for change in self.stream(
            "ExperimentService/Watch", api.WatchRequest(id=id), api.WatchResponse
        ):
            newest = change.experiment
        return newest

    def experiments(self, filters: api.ListRequest | None = None) -> Iterator[Experiment]:
        """All pages of a list."""
        request = api.ListRequest()
        request.CopyFrom(filters or api.ListRequest())
        while True:
            page = self.call("ExperimentService/List", request, api.ListResponse)
            yield from page.experiments
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def logs(
        self, id: str, component: str = "", *, follow: bool = False
    ) -> Iterator[api.LogsResponse]:
        request = api.LogsRequest(id=id, component=component, follow=follow)
        return self.stream("ExperimentService/Logs", request, api.LogsResponse)

    def records(self, id: str, *, payloads: bool = True) -> Iterator[Batch]:
        """In the column batches of `batch.proto`."""
        request = api.RecordsRequest(id=id, without_payloads=not payloads)
        parts = self.stream("ExperimentService/Records", request, api.RecordsResponse)
        return (part.batch for part in parts)

    def reschedule(
        self,
        selection: Selection,
        *,
        paused: bool | None = None,
        priority: int | None = None,
        start: datetime | None = None,
    ) -> list[str]:
        """Changes those that are still queued, and gives their IDs."""
        request = scheduling.RescheduleRequest(
            selection=selection, paused=paused, priority=priority, start_unix_ms=unix_ms(start)
        )
        method = "SchedulingService/Reschedule"
        return list(self.call(method, request, scheduling.RescheduleResponse).ids)

    def cancel(self, selection: Selection) -> list[str]:
        """Gives the IDs of those that it cancelled, once they have ended."""
        request = scheduling.CancelManyRequest(selection=selection)
        method = "SchedulingService/CancelMany"
        return list(self.call(method, request, scheduling.CancelManyResponse).ids)

    def resubmit(
        self, selection: Selection, *, key: str = "", priority: int | None = None
    ) -> dict[str, Accepted]:
        """Repeats those that have ended. The result is by the ID of the original."""
        request = scheduling.ResubmitRequest(
            selection=selection, idempotency_key=key or uuid.uuid4().hex, priority=priority
        )
        send = partial(
            self.call, "SchedulingService/Resubmit", request, scheduling.ResubmitResponse
        )
        return dict(self._persist(send).experiments)

    def capacity(
        self, labels: Mapping[str, str] | None = None, reservation: str = ""
    ) -> scheduling.GetCapacityResponse:
        request = scheduling.GetCapacityRequest(labels=labels, reservation=reservation)
        return self.call("SchedulingService/GetCapacity", request, scheduling.GetCapacityResponse)

    def reserve(
        self,
        name: str,
        nodes: int | Iterable[str],
        duration: timedelta,
        *,
        labels: Mapping[str, str] | None = None,
        holder: str = "",
    ) -> scheduling.Reservation:
        """`nodes` is how many, or their names."""
        request = scheduling.ReserveRequest(
            name=name,
            count=nodes if isinstance(nodes, int) else 0,
            nodes=() if isinstance(nodes, int) else texts(nodes),
            duration_ms=duration // timedelta(milliseconds=1),
            labels=labels,
            holder=holder,
        )
        method = "SchedulingService/Reserve"
        return self.call(method, request, scheduling.ReserveResponse).reservation

    def release(self, name: str) -> None:
        request = scheduling.ReleaseRequest(name=name)
        self.call("SchedulingService/Release", request, scheduling.ReleaseResponse)

    def _persist(self, attempt: Callable[[], T]) -> T:
        deadline = None
        while True:
            try:
                return attempt()
            except Error as error:
                deadline = self._pause(error, deadline)

    def _resuming(
        self,
        method: str,
        request: scheduling.WatchEventsRequest | scheduling.WatchResultsRequest,
        response: type[Page],
    ) -> Iterator[Page]:
        deadline = None
        while True:
            opened = time.monotonic()
            try:
                for page in self.stream(f"SchedulingService/{method}", request, response):
                    request.after, deadline = page.position, None
                    yield page
                return
            except Error as error:
                # A stream that stood for long was open, however quiet, so this is a new loss.
                was_open = time.monotonic() - opened > self.patience_s
                deadline = self._pause(error, None if was_open else deadline)

    def _pause(self, error: Error, deadline: float | None) -> float:
        """Raises `error` unless another try may help. Gives the time at which to give up."""
        deadline = deadline or time.monotonic() + self.patience_s
        if error.code != grpc.StatusCode.UNAVAILABLE or time.monotonic() >= deadline:
            raise error
        time.sleep(_PAUSE_S)
        return deadline


def _variable(name: str) -> str:
    if value := os.environ.get(name, "").strip():
        return value
    raise ValueError(f"set {name}")


def _calls(requests: Iterable[api.SubmitRequest]) -> Iterator[scheduling.SubmitManyRequest]:
    """A request with no idempotency key gets a random one, so a lost call can be sent again."""
    call, size = scheduling.SubmitManyRequest(), 0
    for request in requests:
        call.experiments.append(request)
        call.experiments[-1].idempotency_key = request.idempotency_key or uuid.uuid4().hex
        size += request.ByteSize()
        if len(call.experiments) == _SUBMISSIONS_IN_CALL or size >= _CALL_BYTES:
            yield call
            call, size = scheduling.SubmitManyRequest(), 0
    if call.experiments:
        yield call
