"""The programs that `components.toml` describes. Most answer a task with itself."""

import random
import re
import sys
from collections.abc import Callable
from pathlib import Path

import smial

ODD_MULTIPLIER = 0x9E3779B97F4A7C15
IDS: dict[str, Callable[[int], int | str]] = {
    "consecutive": lambda number: number,
    "scattered": lambda number: number * ODD_MULTIPLIER % 2**63,
    "text": lambda number: f"task-{number * ODD_MULTIPLIER % 2**63:x}",
}


def bytes_in(path: Path) -> int:
    files = filter(Path.is_file, [path, *path.rglob("*")])
    return sum(file.stat().st_size for file in files)


def numbers() -> None:
    with smial.Benchmark() as benchmark:
        given = benchmark.parameters
        id_of, is_labelled = IDS[given["ids"]], given["labelled"]

        def task(number: int) -> smial.Task:
            text = str(number)
            label = f"label-{number}" if is_labelled else None
            return smial.Task(text, text, id=id_of(number), label=label)

        def score(records: smial.Records) -> dict[str, float | None]:
            return {
                "tasks_correct": sum(record.matches for record in records),
                "data_bytes": bytes_in(Path(given["data"]))
                if "data" in given
                else None,
            }

        benchmark.run(map(task, range(given["tasks"])), score)


def talkers() -> None:
    with smial.Benchmark() as benchmark:
        benchmark.ready()
        for name in benchmark.start("talker", benchmark.parameters["talkers"]):
            benchmark.await_exit(name)
        benchmark.tasks().send(smial.Task(""))
        benchmark.seal()


def talker() -> None:
    """Writes lines of 100 bytes, and then one to look for."""
    with smial.Benchmark() as benchmark:
        benchmark.ready()
        thousands, rest = divmod(benchmark.parameters["lines"] - 1, 1000)
        line = b"chatter, " * 11 + b"\n"
        sys.stdout.buffer.writelines(line * 1000 for _ in range(thousands))
        sys.stdout.buffer.write(line * rest + b"farewell".ljust(99, b".") + b"\n")
        sys.stdout.buffer.flush()


def same(task: smial.Request) -> bytes:
    return task.body


async def same_later(task: smial.Request) -> bytes:
    return task.body


def all_the_same(tasks: list[smial.Request]) -> list[bytes]:
    return [task.body for task in tasks]


def shuffled() -> None:
    """Answers the tasks that it holds in random order."""
    with smial.System() as system:
        arrivals, chance = system.accept(4096), random.Random(1)
        while tasks := arrivals.receive():
            chance.shuffle(tasks)
            for task in tasks:
                task.answer(task.request.body)
        arrivals.finish()


def capitals(task: smial.Request) -> list[dict[str, int]]:
    words = re.finditer(r"[A-Z]\w*", task.text)
    return [{"start": word.start(), "end": word.end()} for word in words]


PROGRAMS: dict[str, Callable[[], None]] = {
    "numbers": numbers,
    "talkers": talkers,
    "talker": talker,
    "plain": smial.system(same).serve,
    "shuffled": shuffled,
    "coroutines": smial.system(same_later).serve,
    "threads": smial.system(at_once=8)(same).serve,
    "batches": smial.system(batch=256)(all_the_same).serve,
    "capitals": smial.system(capitals).serve,
}

if __name__ == "__main__":
    PROGRAMS[sys.argv[1]]()
