"""Runs Smial's commands in a folder of their own, and adds up what each step costs."""

import json
import os
import shlex
import subprocess
import sys
import time
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

COMPONENTS = Path(__file__).absolute().with_name("components.toml")
# The exit codes of `timeout`, once it has asked and once it has killed.
GIVEN_UP = (124, 137)


@dataclass
class Cost:
    size: str = ""
    wall_s: float = 0
    cpu_s: float = 0
    peak_mib: int = 0
    fault: str = ""

    def add(self, wall_s: float, cpu_s: float, peak_kib: int) -> None:
        self.wall_s += wall_s
        self.cpu_s += cpu_s
        self.peak_mib = max(self.peak_mib, peak_kib >> 10)


def component(name: str) -> str:
    return shlex.quote(f"{COMPONENTS}#{name}")


def count_lines(path: Path) -> int:
    with path.open("rb") as file:
        return sum(it.count(b"\n") for it in iter(lambda: file.read(1 << 20), b""))


class Bench:
    def __init__(
        self, program: Path, folder: Path, scale: float, patience_s: int
    ) -> None:
        self.program, self.folder = program, folder
        self.scale, self.patience_s = scale, patience_s
        # Descriptions name `smial` and `python3`, which must be these.
        path = [program.parent, Path(sys.executable).parent, os.environ["PATH"]]
        self.environment = {
            "PATH": os.pathsep.join(map(str, path)),
            "PYTHONPATH": os.environ.get("PYTHONPATH", ""),
            "SMIAL_HOME": str(folder / "home"),
        }
        self.costs: dict[str, Cost] = {}
        self.cost = Cost()

    def size(self, usual: int) -> int:
        return max(1, round(usual * self.scale))

    def write(self, name: str, parts: Iterable[str]) -> None:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w") as file:
            file.writelines(parts)

    @contextmanager
    def step(self, name: str, size: str) -> Iterator[None]:
        """A row of the table. If it fails, the other steps still get their turn."""
        self.cost = self.costs[name] = Cost(size)
        try:
            yield
        except TimeoutError:
            self.cost.fault = f"over {self.patience_s}"
        except Exception:  # noqa: BLE001
            self.cost.fault = "failed"
            print(f"{name}, {size}: {traceback.format_exc()[-3000:]}", file=sys.stderr)
        self.cost = Cost()

    def smial(self, line: str, **variables: str) -> Path:
        """Gives a file with the command's output, which lasts until the next."""
        output, usage = self.folder / "output", self.folder / "usage"
        # A direct child would inherit this process's peak of memory.
        command = ["time", "--quiet", "--format=%U %S %M", f"--output={usage}"]
        command += ["timeout", "--foreground", "--kill-after=10", str(self.patience_s)]
        with output.open("wb") as sink:
            start = time.monotonic()
            done = subprocess.run(
                [*command, str(self.program), *shlex.split(line)],
                cwd=self.folder,
                env=self.environment | variables,
                stdout=sink,
                stderr=subprocess.PIPE,
                check=False,
            )
            wall_s = time.monotonic() - start
        if done.returncode in GIVEN_UP and wall_s >= self.patience_s:
            raise TimeoutError
        if done.returncode:
            with output.open(errors="replace") as printed:
                why = done.stderr.decode()[-1000:] or printed.read(1500)
            raise AssertionError(f"{line:.200}: {why}")
        user_s, system_s, peak_kib = usage.read_text().split()
        self.cost.add(wall_s, float(user_s) + float(system_s), int(peak_kib))
        return output

    def json(self, line: str, **variables: str) -> list[Any]:
        with self.smial(f"{line} --json", **variables).open() as lines:
            return [json.loads(it) for it in lines]

    def expect(self, line: str, **kpis: float) -> Any:
        """Gives the experiment that the command prints, which must have these KPIs."""
        [experiment] = self.json(line)
        found = {name: experiment["kpis"].get(name) for name in kpis}
        assert found == kpis, f"{line}: {found} in place of {kpis}"
        return experiment
