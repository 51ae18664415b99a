"""HOBBIT's flow through the gateway and its storage. Containers' CPU time is not counted."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from meter import Bench

SQUARES = Path(__file__).absolute().parent.with_name("system") / "hobbit"
PYTHON, PACKAGES = "/usr/bin/python3", "/usr/lib/python3/dist-packages"
LIST_MODULES = """import encodings.idna, json, pika, random, sys, typing
for module in list(sys.modules.values()):
    print(getattr(module, '__file__', ''), getattr(module, '__cached__', ''))"""
HELPER = "trap exit TERM; /bin/busybox nc -ll -p 8080 -e /bin/busybox echo 2 & wait"


def files_named_by(*command: str) -> set[str]:
    variables = {"PYTHONPATH": PACKAGES}
    done = subprocess.run(command, env=variables, capture_output=True, check=False)
    return set(filter(os.path.isfile, done.stdout.decode().split()))


def write_layer(path: Path) -> None:
    """Debian's Python with pika, BusyBox, and the benchmark of the system tests."""
    files = files_named_by(PYTHON, "-S", "-c", LIST_MODULES) | {"/bin/busybox"}
    for program in [PYTHON, *(it for it in files if it.endswith(".so"))]:
        files |= {program} | files_named_by("/usr/bin/ldd", program)
    with tarfile.open(path, "w", dereference=True) as layer:
        for file in files:
            layer.add(file)
        for script in SQUARES.glob("*.py"):
            layer.add(script, script.name)


@contextmanager
def image(layer: Path, *command: str) -> Iterator[str]:
    variables = f"ENV PYTHONHOME=/usr PYTHONPATH={PACKAGES}"
    changes = [variables, "USER 1000", f"CMD {json.dumps(command)}"]
    words = ["docker", "import", *(f"--change={it}" for it in changes), str(layer)]
    name = subprocess.check_output(words, text=True).strip()
    try:
        yield name
    finally:
        subprocess.check_output(["docker", "image", "rm", "--force", name])


def has_docker() -> bool:
    if os.geteuid() or not shutil.which("docker"):
        return False
    ask = subprocess.run(["docker", "version"], capture_output=True, check=False)
    return ask.returncode == 0


def hobbit(bench: Bench) -> None:
    if not has_docker():
        print("hobbit is skipped: it needs Docker, and root", file=sys.stderr)
        return
    layer, tasks = bench.folder / "layer.tar", 10 * bench.size(100)
    write_layer(layer)
    with (
        image(layer, PYTHON, "-S", "/squares.py") as squares,
        image(layer, "/bin/busybox", "sh", "-c", HELPER) as helper,
    ):
        for path in SQUARES.glob("*.ttl"):
            text = path.read_text().replace("IMAGE", squares).replace("HELPER", helper)
            bench.write(path.name, [text])
        with bench.step("HOBBIT gateway, with its storage", f"{tasks:,} tasks"):
            line = f"run benchmark.ttl system.ttl -p tasks={tasks}"
            bench.expect(line, tasks_answered=tasks, correct=tasks // 10 * 9)


CASES = [hobbit]
