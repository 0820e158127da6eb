"""Installs and starts the peers. Every comparison gets their builds and settings from here."""

import contextlib
import hashlib
import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from packages import CACHE
from rounds import Figures, Side

ROOT = Path(__file__).resolve().parents[1]
PEERS = ROOT / "bench" / "peers"
ENVIRONMENTS = CACHE / "graft-peers"
CACHES = ENVIRONMENTS / "caches"
TORCH_BUILDS = ("mkl", "openblas")

# glibc hands large blocks back to the system, so a peer would fault its tensors in anew at every step.
KEEP_FREED_MEMORY = f"glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold={sys.maxsize}"

# ONEDNN_MAX_CPU_ISA=AVX2 limits Graft and oneDNN. These do the same for the peers' other libraries.
AVX2_LIMITS = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


def is_limited_to_avx2() -> bool:
    return os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper() == "AVX2"


@dataclass(frozen=True)
class PeerScript:
    """A script in the environment that peers/BUILD.yml describes, which is installed on first use."""

    build: str
    path: Path

    def command(self, *arguments: object) -> list[str]:
        folder = ENVIRONMENTS / self.build
        set_up = ROOT / "tools" / "set_up.sh"
        subprocess.run([set_up, PEERS / f"{self.build}.yml", folder, f"the peer {self.build}"], check=True)
        return [str(word) for word in (folder / "bin" / "python", "-B", self.path, *arguments)]

    def variables(self) -> dict[str, str]:
        # OpenBLAS picks its best kernels unless a variable tells it otherwise.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
        # Compiled code holds its number of threads, which differs between scripts.
        compiled_code = str(CACHES / self.build / self.path.stem)
        if is_limited_to_avx2():
            inherited |= AVX2_LIMITS
            compiled_code += "-avx2"
        return inherited | {
            "GLIBC_TUNABLES": KEEP_FREED_MEMORY,
            "CXX": str(ENVIRONMENTS / self.build / "bin" / "g++"),
            "TORCHINDUCTOR_CACHE_DIR": compiled_code,
            "TORCHINDUCTOR_COMPILE_THREADS": "1",  # A pool of compilers would start up while steps are timed.
            "JAX_COMPILATION_CACHE_DIR": compiled_code,
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        }


class PeerProcess:
    """A running script that times its step on request, as peers/turns.py describes."""

    def __init__(self, script: PeerScript, arguments: Sequence[object]) -> None:
        self.script = script
        self.process = subprocess.Popen(
            script.command(*arguments),
            env=script.variables(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def answer(self) -> Any:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            sys.exit(f"{self.script.path.name} on {self.script.build} ended with code {self.process.wait()}")
        return json.loads(line)

    def sides(self, seconds: float) -> dict[str, Side]:
        """Waits until the script is ready, and gives a side named "BUILD MODE" for each of its modes."""
        ready = self.answer()

        def take_turn(mode: str) -> Figures:
            print(mode, seconds, file=self.process.stdin, flush=True)
            return self.answer() | {"peak_rss_mb": ready["peak_rss_mb"]}

        return {f"{self.script.build} {mode}": partial(take_turn, mode) for mode in ready["modes"]}


@contextlib.contextmanager
def running(
    scripts: list[PeerScript], arguments: Sequence[object], seconds: float
) -> Iterator[dict[str, Side]]:
    """Starts the scripts together, and gives their sides once all are ready and idle."""
    with contextlib.ExitStack() as stack:
        peers = []
        for script in scripts:
            peers.append(PeerProcess(script, arguments))
            stack.enter_context(peers[-1].process)  # Closes its input, which ends it.
        sides = {name: side for peer in peers for name, side in peer.sides(seconds).items()}
        if not sides:
            sys.exit("none of those peers and modes can run this workload on this CPU")
        yield sides


def operations_a_step(workload: str) -> int:
    """PyTorch's count, which is kept on disk until the workloads' code changes."""
    scripts = ("workloads", "torch_step", "torch_finetuning", "torch_flops")
    code = b"".join((PEERS / f"{name}.py").read_bytes() for name in scripts)
    kept = CACHES / "operations" / hashlib.sha256(code).hexdigest() / workload
    if not kept.exists():
        script = PeerScript(TORCH_BUILDS[0], PEERS / "torch_flops.py")
        count = subprocess.check_output(script.command(workload), env=script.variables())
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_bytes(count)
    return int(kept.read_text())
