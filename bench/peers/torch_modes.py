"""The ways to run a step in PyTorch. Which is fastest depends on the CPU and on the model.

A mode is `eager` or `compile`. With `+onednn`, its f32 matmuls run in oneDNN. With `+bf16`, the forward code
runs under autocast, and frozen weights are stored as bf16.

Run alone, this prints those of its arguments that are modes worth running on this CPU.
"""

import functools
import sys
import timeit
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from turns import Agreement, Step, alone, serve
from workloads import F32_MODES


@dataclass(frozen=True)
class Style:
    """All of a mode that a step is built for. A compiled step picks its matmul library as it runs."""

    compiles: bool = False
    in_bf16: bool = False


def autocast(in_bf16: bool) -> torch.autocast:
    return torch.autocast("cpu", torch.bfloat16, enabled=in_bf16)


def set_up() -> None:
    """Call it first: threads inherit the flushing of denormals when they start."""
    torch.manual_seed(0)
    torch.set_flush_denormal(True)


def onednn_can_replace_mkl() -> bool:
    """Allowing bf16 moves matmuls from MKL to oneDNN, which keeps them in f32 unless the CPU has AMX."""
    return torch.backends.mkl.is_available() and "amx_bf16" not in Path("/proc/cpuinfo").read_text()


@functools.cache
def bf16_can_win() -> bool:
    """Without the instructions, bf16 matmuls are several times as slow as f32's, and a step takes minutes."""
    slowest_useful = 1.5  # Beyond this, moving half the bytes cannot make up for it.

    def best_seconds(dtype: torch.dtype) -> float:
        x, weight = torch.ones(2, 512, 512, dtype=dtype)
        return min(timeit.repeat(lambda: F.linear(x, weight), number=1, repeat=10))

    return best_seconds(torch.bfloat16) < slowest_useful * best_seconds(torch.float32)


def is_worth_running(mode: str) -> bool:
    if mode.endswith("+onednn"):
        return onednn_can_replace_mkl()
    return not mode.endswith("+bf16") or bf16_can_win()


def enter(mode: str) -> Style:
    torch.backends.mkldnn.matmul.fp32_precision = "bf16" if mode.endswith("+onednn") else "none"
    return Style(compiles=mode.startswith("compile"), in_bf16=mode.endswith("+bf16"))


def serve_modes(
    make_step: Callable[[Style], Step], modes: Sequence[str] = F32_MODES, agreed: Agreement = alone
) -> None:
    step_in_style = functools.cache(make_step)
    serve(list(filter(is_worth_running, modes)), lambda mode: step_in_style(enter(mode)), agreed)


if __name__ == "__main__":
    set_up()
    print(*filter(is_worth_running, sys.argv[1:]))
