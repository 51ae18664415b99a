"""A system as a decorated function."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial, update_wrapper
from typing import Any, Generic, TypeVar, overload

from smial._native import Pending, Request, System

_In = TypeVar("_In", Request, list[Request])
_Out = TypeVar("_Out")

_COROUTINES_AT_ONCE = 64


class Handler(Generic[_In, _Out]):
    """A function that answers tasks. It can still be called, as in a test."""

    def __init__(
        self, function: Callable[[_In], _Out], batch: int | None, at_once: int | None
    ) -> None:
        if batch is not None and at_once is not None:
            raise ValueError("batches are answered one at a time: give `batch` or `at_once`")
        self._function: Callable[[Any], Any] = function
        self._batch, self._at_once = batch, at_once
        update_wrapper(self, function)

    def __call__(self, tasks: _In, /) -> _Out:
        answer: _Out = self._function(tasks)
        return answer

    def serve(self) -> None:
        """Says that the system is ready, and answers tasks until there are no more."""
        function, is_async = self._function, inspect.iscoroutinefunction(self._function)
        with System() as system:
            if self._batch is not None and is_async:
                with closing(asyncio.new_event_loop()) as loop:
                    run = loop.run_until_complete
                    system.serve_batches(lambda tasks: run(function(tasks)), self._batch)
            elif self._batch is not None:
                system.serve_batches(function, self._batch)
            elif is_async:
                at_once = self._at_once or system.concurrency or _COROUTINES_AT_ONCE
                asyncio.run(_serve_in_loop(system, function, at_once))
            elif self._at_once is not None:
                _serve_in_threads(system, function, self._at_once)
            else:
                system.serve(function)


@overload
def system(function: Callable[[Request], _Out], /) -> Handler[Request, _Out]: ...
@overload
def system(*, at_once: int) -> Callable[[Callable[[Request], _Out]], Handler[Request, _Out]]: ...
@overload
def system(
    *, batch: int
) -> Callable[[Callable[[list[Request]], _Out]], Handler[list[Request], _Out]]: ...
def system(
    function: Callable[[Any], Any] | None = None,
    /,
    *,
    batch: int | None = None,
    at_once: int | None = None,
) -> Any:
    """Makes a system of a plain or async function, which `serve()` then runs.

    With `batch` it gets a list of up to that many tasks, and gives an answer for each.
    With `at_once` that many tasks are answered side by side, on threads or as coroutines.
    """
    decorate = partial(Handler, batch=batch, at_once=at_once)
    return decorate if function is None else decorate(function)


async def _serve_in_loop(
    system: System, function: Callable[[Request], Awaitable[object]], at_once: int
) -> None:
    async def answer(request: Request) -> object:
        return await function(request)

    # The loop holds its tasks only weakly.
    running: set[asyncio.Task[object]] = set()
    arrivals, loop, is_open = system.accept(at_once), asyncio.get_running_loop(), True

    def start(tasks: list[Pending]) -> None:
        for task in tasks if is_open else ():
            started = asyncio.create_task(answer(task.request))
            running.add(started)
            started.add_done_callback(running.discard)
            started.add_done_callback(partial(_settle, task))

    # A thread that never waits for the loop lets each turn of it start all that has come.
    def receive() -> None:
        while is_open and (tasks := arrivals.receive()):
            loop.call_soon_threadsafe(start, tasks)

    try:
        await asyncio.to_thread(receive)
    finally:
        is_open = False
    await asyncio.to_thread(arrivals.finish)


def _serve_in_threads(system: System, function: Callable[[Request], object], threads: int) -> None:
    with ThreadPoolExecutor(threads) as pool:
        arrivals = system.accept(threads)
        while tasks := arrivals.receive():
            for task in tasks:
                pool.submit(function, task.request).add_done_callback(partial(_settle, task))
        arrivals.finish()


def _settle(task: Pending, done: Future[object] | asyncio.Future[object]) -> None:
    error = asyncio.CancelledError() if done.cancelled() else done.exception()
    task.answer(done.result() if error is None else error)
