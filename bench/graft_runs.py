"""Runs one of graft_bench's benchmarks, in a process of its own."""

import json
import subprocess
import sys
from pathlib import Path

from rounds import Figures, Side

GRAFT_BENCH = Path(__file__).resolve().parents[1] / "build" / "graft_bench"
MILLISECONDS_IN = {"ns": 1e-6, "us": 1e-3, "ms": 1.0, "s": 1e3}
LEAST_STEPS = 3


def run_graft(benchmark: str, length: str, program: Path = GRAFT_BENCH) -> Figures:
    """The benchmark's counters, and its mean time as `step_ms`. `length` is such as "0.5s" or "20x"."""
    flags = [f"--benchmark_filter=^{benchmark}(/real_time)?$", f"--benchmark_min_time={length}"]
    report = subprocess.check_output([program, *flags, "--benchmark_format=json"])
    if not report:
        sys.exit(f"{program} has no benchmark {benchmark}")
    (result,) = json.loads(report)["benchmarks"]
    if "error_message" in result:
        sys.exit(f"{benchmark}: {result['error_message']}")
    numbers = {key: value for key, value in result.items() if not isinstance(value, str)}
    return numbers | {"step_ms": result["real_time"] * MILLISECONDS_IN[result["time_unit"]]}


def graft_side(benchmark: str, seconds: float, program: Path = GRAFT_BENCH) -> Side:
    """Later turns are told their number of steps, since searching for it builds the model several times."""
    length = f"{seconds}s"

    def take_turn() -> Figures:
        nonlocal length
        figures = run_graft(benchmark, length, program)
        steps = round(1e3 * seconds / figures["step_ms"])
        length = f"{max(steps, LEAST_STEPS)}x"
        return figures

    return take_turn
