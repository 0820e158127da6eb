"""The ways to run a step in PyTorch, in f32. Which is fastest depends on the CPU and on the model."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from turns import Agreement, Step, alone, serve


@dataclass(frozen=True)
class Mode:
    compiles: bool
    multiplies_in_onednn: bool


MODES = {
    "eager": Mode(compiles=False, multiplies_in_onednn=False),
    "compile": Mode(compiles=True, multiplies_in_onednn=False),
    "eager+onednn": Mode(compiles=False, multiplies_in_onednn=True),
    "compile+onednn": Mode(compiles=True, multiplies_in_onednn=True),
}


def set_up() -> None:
    """Call it first: threads inherit the flushing of denormals when they start."""
    torch.manual_seed(0)
    torch.set_flush_denormal(True)


def onednn_can_replace_mkl() -> bool:
    """Allowing bf16 moves matmuls from MKL to oneDNN, which keeps them in f32 unless the CPU has AMX."""
    return torch.backends.mkl.is_available() and "amx_bf16" not in Path("/proc/cpuinfo").read_text()


def enter(name: str) -> Mode:
    mode = MODES[name]
    torch.backends.mkldnn.matmul.fp32_precision = "bf16" if mode.multiplies_in_onednn else "none"
    return mode


def serve_modes(make_step: Callable[[bool], Step], agreed: Agreement = alone) -> None:
    """`make_step` is told whether to compile. A compiled step picks its matmul library as it runs."""
    step_that_compiles = functools.cache(make_step)
    names = [
        name for name, mode in MODES.items() if not mode.multiplies_in_onednn or onednn_can_replace_mkl()
    ]
    serve(names, lambda name: step_that_compiles(enter(name).compiles), agreed)
