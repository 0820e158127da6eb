"""Runs one measurement, of Graft or of a peer, in a process of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
GRAFT_BENCH = HERE.parent / "build" / "graft_bench"
SET_UP = HERE.parent / "tools" / "set_up.sh"
ENVIRONMENTS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "graft-peers"

Figures = dict[str, float]


def peer_environment(name: str) -> Path:
    """The folder of the environment that peers/NAME.yml describes, installed on first use."""
    folder = ENVIRONMENTS / name
    subprocess.run([SET_UP, HERE / "peers" / f"{name}.yml", folder, name], check=True)
    return folder


def run_peer(peer: str, workload: str, seconds: float) -> Figures:
    """`peer` is "eager", "compile" or "jax", or "flops" for PyTorch's count of a step's operations."""
    framework = "jax" if peer == "jax" else "torch"
    programs = peer_environment(framework) / "bin"
    mode = [] if peer == "jax" else [peer]
    command = [
        str(programs / "python"),
        str(HERE / "peers" / f"{framework}_step.py"),
        workload,
        *mode,
        str(seconds),
    ]
    variables = os.environ | {"CXX": str(programs / "g++"), "PYTHONDONTWRITEBYTECODE": "1"}
    return json.loads(subprocess.check_output(command, env=variables))


def run_graft(benchmark: str, seconds: float) -> Figures:
    """The benchmark's counters, and its mean time as `step_ms`."""
    flags = [f"--benchmark_filter=^{benchmark}(/real_time)?$", f"--benchmark_min_time={seconds}s"]
    report = json.loads(subprocess.check_output([GRAFT_BENCH, *flags, "--benchmark_format=json"]))
    (result,) = report["benchmarks"]
    if "error_message" in result:
        sys.exit(f"{benchmark}: {result['error_message']}")
    milliseconds = {"ns": 1e-6, "us": 1e-3, "ms": 1.0, "s": 1e3}[result["time_unit"]]
    return result | {"step_ms": result["real_time"] * milliseconds}
