"""What users bring in bulk: data sets, descriptions and submissions."""

import os

from meter import Bench, component
from servers import serve
from smial_client import Selection, experiment

SYSTEM = """[[system]]
name = "system-{0}"
apis = ["echo"]
command = ["true"]
parameters.threads = {{ type = "integer", default = {0} }}
"""


def data(bench: Bench) -> None:
    files, megabytes = bench.size(2_000), bench.size(100)
    for it in range(files):
        bench.write(f"many/{it % 100}/{it}.txt", [f"{it:100}"])
    with (bench.folder / "large").open("wb") as large:
        large.writelines([os.urandom(10**6)] * megabytes)
    sets = [
        ("many files", f"{files:,} files", "many", 100 * files),
        ("one large file", f"{megabytes:,} MB", "large", megabytes * 10**6),
    ]
    run = f"run {component('numbers')} {component('plain')} -p data="
    for name, size, path, length in sets:
        for use in "in place", "used again":
            with bench.step(f"A data set of {name}: {use}", size):
                bench.expect(run + path, data_bytes=length)
    bench.environment["SMIAL_HOME"] += "-remote"
    with serve(bench) as server:
        bench.environment |= {"SMIAL_URL": server.url, "SMIAL_TOKEN": server.token}
        bench.environment["SMIAL_HOME"] += "-client"
        for name, size, path, length in sets:
            with server.step(f"A data set of {name}: uploaded", size):
                bench.expect(run + path, data_bytes=length)


def catalog(bench: Bench) -> None:
    count = bench.size(100)
    size = f"{count:,} systems"
    for it in range(count):
        bench.write(f"{it}.toml", [SYSTEM.format(it)])
    bench.write("all.toml", map(SYSTEM.format, range(count)))
    with bench.step("`check`", f"{count:,} files"):
        names = " ".join(f"{it}.toml" for it in range(count))
        assert len(bench.json(f"check {names}")) == count
    with bench.step("`catalog add`", size):
        bench.smial("catalog add all.toml")
    for command in "catalog list", "catalog show loadtest":
        with bench.step(f"`{command}`", size):
            assert bench.smial(command).read_text().count("system-") >= count
    with bench.step("`run` beside a large catalog", size):
        bench.expect("run loadtest echo -p tasks=1", tasks_correct=1)
    with serve(bench) as server:
        for path in "/catalog", "/catalog/benchmarks/loadtest":
            with server.step(f"Page `{path}`", size):
                server.page(path, "system-0")


def series(bench: Bench) -> None:
    count = bench.size(15)
    with bench.step("`run --sweep`", f"{count:,} runs"):
        sizes = list(range(1, count + 1))
        runs = bench.json(
            f"run loadtest echo --sweep tasks={','.join(map(str, sizes))}"
        )
        assert [it["kpis"]["tasks_correct"] for it in runs] == sizes
    count = bench.size(200)
    size = f"{count:,} queued"
    with serve(bench) as server:
        with server.step("`run --detach --repeat`", size):
            line = f"run loadtest echo --detach --paused --repeat {count} --tag line"
            assert len(bench.json(line)) == count
        for it in range(100):
            bench.write(f"set/{it}.txt", [str(it)])
        with server.step("`run --detach --sweep`, with a data set", size):
            line = f"run {component('numbers')} {component('plain')} -p data=set"
            line += f" --sweep tasks={','.join(map(str, range(count)))}"
            assert len(bench.json(f"{line} --detach --paused --tag line")) == count
        size = f"{2 * count:,} queued"
        with server.step("Page `/queue`", size):
            server.page("/queue", "loadtest")
        with server.step("`run` past a long queue", size):
            bench.expect("run loadtest echo -p tasks=1", tasks_correct=1)
        with server.step("`cancel --tag`", size):
            bench.smial("cancel --tag line")
            assert server.client.capacity().queued == 0
        size = f"{count:,} queued"
        with server.step("gRPC: submit", size):
            request = experiment("loadtest", "echo", tags=["call"], paused=True)
            assert len(server.client.submit([request] * count)) == count
        chosen = Selection(tags=["call"])
        with server.step("gRPC: reschedule", size):
            assert len(server.client.reschedule(chosen, priority=1)) == count
        with server.step("gRPC: cancel", size):
            assert len(server.client.cancel(chosen)) == count
        with server.step("gRPC: events", size):
            events = server.client.events(tags=["call"], until_now=True)
            assert sum(1 for _ in events) == 3 * count


CASES = [data, catalog, series]
