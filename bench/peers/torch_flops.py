"""Prints PyTorch's count of the floating-point operations in a step. Usage: python torch_flops.py WORKLOAD"""

import sys

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode
from torch_modes import Style
from torch_step import step_named


def main(name: str) -> None:
    step = step_named(name, Style())
    torch.backends.mkldnn.enabled = False  # The counter cannot see inside fused kernels.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        step()
    print(counter.get_total_flops())


if __name__ == "__main__":
    main(*sys.argv[1:])
