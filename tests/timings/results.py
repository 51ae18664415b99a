"""Reading and moving what has run, by command, gRPC and pages."""

import re
import uuid
from urllib.parse import quote

from meter import Bench, component, count_lines
from servers import serve
from smial_client import kpis

TALKERS = 5


def move(bench: Bench, what: str, size: str, selection: str, count: int) -> None:
    """Takes results to other data folders: as RDF, and as a backup."""
    for ending in "ttl", "jsonld":
        with bench.step(f"{what}: `export` as .{ending}", size):
            [done] = bench.json(f"export {selection} -o results.{ending}")
            assert done["results"] == count
        with bench.step(f"{what}: `import` of .{ending}", size):
            home = str(bench.folder / ending)
            added = bench.json(f"import results.{ending}", SMIAL_HOME=home)
            assert [it["added"] for it in added] == [True] * count
    with bench.step(f"{what}: `backup`", size):
        bench.smial("backup backup.tar")
    home = str(bench.folder / "restored")
    with bench.step(f"{what}: `restore`", size):
        bench.smial("restore backup.tar", SMIAL_HOME=home)
    with bench.step(f"{what}: `list`", size):
        assert len(bench.json(f"list --limit {count}", SMIAL_HOME=home)) == count


def read_one(bench: Bench, what: str, size: str, tasks: int, label: str) -> None:
    """Experiments 1 and 2 each have that many tasks, and that label among many."""
    for command in "show 1", "show 1 --json", "compare 1 2":
        with bench.step(f"{what}: `{command}`", size):
            assert label in bench.smial(command).read_text()
    with bench.step(f"{what}: `report`", size):
        bench.smial("report 1 2")
        assert label in (bench.folder / "report.html").read_text()
    with bench.step(f"{what}: `export` as .csv", size):
        assert count_lines(bench.smial("export 1")) == tasks + 1
    move(bench, what, size, "1", 1)
    with serve(bench) as server:
        with server.step(f"{what}: gRPC get", size):
            assert kpis(server.client.get("1"))["tasks_answered"] == tasks
        for path in "/experiments/1", "/compare?id=1,2":
            with server.step(f"{what}: page `{path}`", size):
                server.page(path, label)


def labels(bench: Bench) -> None:
    count = bench.size(100_000)
    size, run = f"{count:,} labels", f"run {component('numbers')} {component('plain')}"
    # Only so many labels get KPIs of their own, so a result grows no further.
    kept = bench.size(1_000)
    for _ in range(2):
        with bench.step("Many labels: `run`", f"{kept:,} labels"):
            bench.expect(f"{run} -p labelled=true -p tasks={kept}", tasks_correct=kept)
    with bench.step("Python SDK: a label for each task", size):
        bench.expect(f"{run} -p labelled=true -p tasks={count}", tasks_correct=count)
    read_one(bench, "Many labels", f"{kept:,} labels", kept, "label-0")


def records(bench: Bench) -> None:
    tasks = bench.size(200_000)
    size = f"{tasks:,} records"
    bench.expect(f"run loadtest echo -p tasks={tasks}", tasks_correct=tasks)
    for more in "-o all.csv", "-o all.parquet", "-o all.csv --payloads":
        with bench.step(f"`export {more}`", size):
            assert bench.json(f"export 1 {more}")[0]["records"] == tasks
    with bench.step("`export --json`", size):
        assert count_lines(bench.smial("export 1 --json")) == tasks
    with serve(bench) as server:
        with server.step("gRPC: records", size):
            batches = server.client.records("1")
            assert sum(len(it.expected.data) for it in batches) == 64 * tasks
        with server.step("Page `records.csv`", size):
            assert server.lines("/experiments/1/records.csv") == tasks + 1
        with server.step("Page `/experiments/1/tasks`", size):
            server.page("/experiments/1/tasks", "lowest")
    with bench.step("`delete`", size):
        assert bench.json("delete 1")[0]["deleted"]


def logs(bench: Bench) -> None:
    lines = bench.size(200_000) * TALKERS
    size = f"{lines / 10_000:,.0f} MB"
    with bench.step(f"Logs: {TALKERS} components write them", size):
        line = f"run {component('talkers')} {component('plain')} -p talkers={TALKERS}"
        bench.expect(f"{line} -p lines={lines // TALKERS}", tasks_answered=1)
    for more, wanted in ("", lines), (" --json", lines), (" --grep farewell", TALKERS):
        with bench.step(f"`logs{more}`", size):
            assert count_lines(bench.smial(f"logs 1{more}")) == wanted
    with bench.step("`logs -o`", size):
        bench.smial("logs 1 -o saved")
        assert sum(map(count_lines, bench.folder.glob("saved/*"))) == lines
    with serve(bench) as server:
        with server.step("Logs: gRPC", size):
            assert sum(len(it.data) for it in server.client.logs("1")) == 100 * lines
        with server.step("Logs: page `/experiments/1`", size):
            server.page("/experiments/1", "farewell")
        with server.step("Logs: page `log.txt`", size):
            assert server.lines("/experiments/1/log.txt") >= lines


def archive(bench: Bench) -> None:
    count = max(10, bench.size(200))
    what, size = "Many results", f"{count:,} results"
    home = str(bench.folder / "first")
    bench.smial("run loadtest echo -p tasks=100 --series all", SMIAL_HOME=home)
    result = bench.smial("export 1 --format turtle", SMIAL_HOME=home).read_text()
    [identifier] = set(re.findall(r"urn:uuid:[\w-]+", result))

    own = "".join(re.findall(r"(?ms)^<[^>]*/experiments/1\b.*? \.\n", result))

    def copy(number: int) -> str:
        """One of five configurations, with a rate of its own."""
        text = own.replace(identifier, uuid.UUID(int=number).urn)
        text = text.replace("/tasks> 100 ", f"/tasks> {100 + number % 5} ")
        text = re.sub(r'(kpi:tasks_per_second ")[^"]*', rf"\g<1>{number}", text)
        return re.sub(r"experiments/1\b", f"experiments/{number}", text)

    bench.write("copies.ttl", [result, *map(copy, range(2, count + 1))])
    assert len(bench.json("import copies.ttl")) == count
    for command, words in [
        ("show 1", "tasks_correct"),
        ("compare all", "tasks_correct"),
        ("list --sort latency_p99_ms", "loadtest"),
        ("analyse loadtest echo", "tasks_per_second"),
    ]:
        with bench.step(f"{what}: `{command}`", size):
            assert words in bench.smial(command).read_text()
    with bench.step(f"{what}: `report`", size):
        bench.smial("report all")
        assert "tasks_correct" in (bench.folder / "report.html").read_text()
    with bench.step(f"{what}: `tag`", size):
        bench.smial("tag all old")
    move(bench, what, size, "tag:old", count)
    with serve(bench) as server:
        with server.step(f"{what}: indexed for `/sparql`", size):
            query = (
                "SELECT (CONCAT('n', STR(COUNT(*))) AS ?n) { ?run a hobbit:Experiment }"
            )
            server.page(f"/query?query={quote(query)}", f"n{count}")
        with server.step(f"{what}: gRPC list", size):
            assert sum(1 for _ in server.client.experiments()) == count
        for path in "/", "/experiments?sort=tasks_correct", "/reports/loadtest":
            with server.step(f"{what}: page `{path}`", size):
                server.page(path, "loadtest")
    with bench.step(f"{what}: `delete` of one", size):
        assert bench.json("delete 1")[0]["deleted"]


CASES = [labels, records, logs, archive]
