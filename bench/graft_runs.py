"""Runs one of graft_bench's benchmarks, or a whole command, in a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rounds import Figures, Side

GRAFT = Path(__file__).resolve().parents[1] / "build" / "graft"
GRAFT_BENCH = GRAFT.with_name("graft_bench")
PRECISIONS = ("f32", "bf16", "int8")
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


@dataclass
class Result:
    seconds: float
    peak_megabytes: float
    figure: str = ""  # What a job ended with.


def measure(command: Sequence[object], variables: dict[str, str] | None = None) -> tuple[Result, str]:
    """Also gives what the command printed."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        words = [str(word) for word in command]
        process = subprocess.Popen(words, stdout=output, stderr=errors, env=variables)
        _, status, usage = os.wait4(process.pid, 0)
        result = Result(time.perf_counter() - start, usage.ru_maxrss / 1024)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode != 0:
            sys.exit(f"{command[0]} failed:\n{errors.read()}")
        return result, output.read()
