"""Shapes of load, through both SDKs and the adapters."""

from meter import Bench, component
from servers import nginx


def send_numbers(bench: Bench, name: str, usual: int, system: str, more: str) -> None:
    tasks = bench.size(usual)
    with bench.step(name, f"{tasks:,} tasks"):
        line = f"run {component('numbers')} {component(system)} -p tasks={tasks} {more}"
        bench.expect(line, tasks_correct=tasks)


def ids(bench: Bench) -> None:
    for kind in "consecutive", "scattered", "text":
        name = f"Python SDK: {kind} IDs"
        send_numbers(bench, name, 100_000, "plain", f"-p ids={kind}")
    send_numbers(bench, "Python SDK: answers out of order", 100_000, "shuffled", "")


def python(bench: Bench) -> None:
    send_numbers(bench, "Python SDK: system of batches", 100_000, "batches", "")
    send_numbers(bench, "Python SDK: async system", 10_000, "coroutines", "")
    send_numbers(bench, "Python SDK: system on threads", 10_000, "threads", "")


def loadtest(bench: Bench) -> None:
    for name, usual, more in [
        ("small payloads", 1_000_000, ""),
        ("empty payloads", 1_000_000, "-p task_bytes=0 -p result_bytes=0"),
        ("100 MB payloads", 1, "-p task_bytes=1e8 -p result_bytes=1e8"),
        ("32 generators", 1_000_000, "-p generators=32"),
        ("one task at a time", 2_000, "-p in_flight=1"),
    ]:
        tasks = bench.size(usual)
        with bench.step(f"`loadtest`: {name}", f"{tasks:,} tasks"):
            line = f"run loadtest echo -p tasks={tasks} {more}"
            bench.expect(line, tasks_correct=tasks)


def adapters(bench: Bench) -> None:
    send_numbers(bench, "`adapt lines`", 50_000, "lines", "")
    send_numbers(bench, "`adapt command`", 200, "command", "")
    with nginx(bench) as url:
        port = url.rpartition(":")[2]
        send_numbers(bench, "`adapt http`", 5_000, "service", f"-s port={port}")


CASES = [ids, python, loadtest, adapters]
