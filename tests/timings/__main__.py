"""Times each feature through each interface, on a usual input and on one ten times that.

Every result is checked. Everything runs on loopback, in a temporary folder. CPU time is that of
all processes, and memory the peak of the largest one. For gRPC and pages, both are the server's.
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import gateway
import inputs
import loads
import results
import suites
from meter import Bench, Cost

GROWTH = 10
CASES: list[Callable[[Bench], None]] = [
    *loads.CASES,
    *suites.CASES,
    *gateway.CASES,
    *inputs.CASES,
    *results.CASES,
]
HEADING = """\
| Step | Usual size | Wall s | CPU s | MiB | ×10: wall s | CPU s | MiB | Growth of CPU | of memory |
|---|---|--:|--:|--:|--:|--:|--:|--:|--:|"""


def cells(cost: Cost) -> list[str]:
    if cost.fault:
        return [cost.fault, "", ""]
    return [f"{cost.wall_s:.2f}", f"{cost.cpu_s:.2f}", str(cost.peak_mib)]


def growth(usual: Cost, large: Cost) -> list[str]:
    if usual.fault or large.fault:
        return ["", ""]
    # The kernel counts CPU time in hundredths of a second.
    cpu = max(large.cpu_s, 0.01) / max(usual.cpu_s, 0.01)
    return [f"×{cpu:.1f}", f"×{large.peak_mib / usual.peak_mib:.1f}"]


def main() -> None:
    names = [case.__name__ for case in CASES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("smial", help="the program")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument(
        "--scale", type=float, default=1, help="a factor on every size, such as 0.01"
    )
    parser.add_argument(
        "--patience", type=int, default=60, help="seconds until a command is given up"
    )
    arguments = parser.parse_args()
    program = shutil.which(arguments.smial) or parser.error("there is no such program")

    def measure(case: Callable[[Bench], None], scale: float) -> dict[str, Cost]:
        with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
            path = Path(program).absolute()
            bench = Bench(path, Path(folder), scale, arguments.patience)
            case(bench)
            return bench.costs

    print(HEADING)
    has_faults = False
    for case in (case for case in CASES if case.__name__ in arguments.only):
        pair = [measure(case, arguments.scale * it) for it in (1, GROWTH)]
        for name, usual in pair[0].items():
            large = pair[1][name]
            row = [name, usual.size, *cells(usual), *cells(large)]
            print("|", " | ".join(row + growth(usual, large)), "|", flush=True)
            has_faults |= bool(usual.fault or large.fault)
    sys.exit(has_faults)


if __name__ == "__main__":
    main()
