"""The operators of bench/operators.cpp in PyTorch, on operands of the same sizes.

Usage: python torch_operators.py STYLE,... [OPERATOR...]. The styles are `eager` and `compile`. It then takes
requests, as turns.py describes. A mode is OPERATOR/LAYOUT/SIZE/STYLE.
"""

import functools
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_modes import set_up
from turns import serve


@dataclass(frozen=True)
class Operands:
    rows: int
    columns: int
    images: tuple[int, ...]
    resized: int
    ids: int
    utterances: int
    frames: int
    layout: torch.memory_format = torch.contiguous_format

    def matrix(self) -> Tensor:
        return torch.randn(self.rows, self.columns)

    def between(self, low: float, high: float) -> Tensor:
        return self.matrix().uniform_(low, high)

    def row_ids(self, below: int) -> Tensor:
        return torch.randint(below, (self.rows,))

    def image(self) -> Tensor:
        return torch.randn(self.images).contiguous(memory_format=self.layout)


SIZES = {
    "small": Operands(8, 100, images=(1, 8, 20, 20), resized=32, ids=100, utterances=2, frames=50),
    "large": Operands(1000, 1000, images=(8, 64, 50, 50), resized=80, ids=100_000, utterances=32, frames=500),
}

LAYOUTS = {"plain": torch.contiguous_format, "channels-last": torch.channels_last}

Uses = dict[str, Callable[[Operands], "partial[Any]"]]


def segment_sum(rows: Tensor, ids: Tensor, segments: int) -> Tensor:
    return torch.zeros(segments, rows.shape[1]).index_add_(0, ids, rows)


def transcribe(o: Operands) -> "partial[Any]":
    classes, labels = 32, o.frames // 5
    log_probs = torch.empty(o.frames, o.utterances, classes).uniform_(-5, -2)
    targets = torch.randint(1, classes, (o.utterances, labels))
    return partial(F.ctc_loss, log_probs, targets, [o.frames] * o.utterances, [labels] * o.utterances)


ON_IMAGES: Uses = {
    "nearest": lambda o: partial(F.interpolate, o.image(), o.resized),
    "bilinear": lambda o: partial(F.interpolate, o.image(), o.resized, mode="bilinear"),
    "adaptive_avg_pool": lambda o: partial(F.adaptive_avg_pool2d, o.image(), (7, 7)),
    "adaptive_max_pool": lambda o: partial(F.adaptive_max_pool2d, o.image(), (7, 7)),
    "pad_reflect": lambda o: partial(F.pad, o.image(), (3, 3, 3, 3), mode="reflect"),
}

USES: Uses = {
    "sort": lambda o: partial(torch.sort, o.matrix()),
    "argsort": lambda o: partial(torch.argsort, o.matrix()),
    "topk": lambda o: partial(torch.topk, o.matrix(), 10),
    "scatter": lambda o: partial(
        torch.scatter, o.matrix(), 1, torch.randint(o.columns, (o.rows, o.columns)), o.matrix()
    ),
    "index_select": lambda o: partial(torch.index_select, o.matrix(), 0, o.row_ids(o.rows)),
    "index_add": lambda o: partial(torch.index_add, o.matrix(), 0, o.row_ids(o.rows), o.matrix()),
    "segment_sum": lambda o: partial(segment_sum, o.matrix(), o.row_ids(o.rows // 4), o.rows // 4),
    "embedding": lambda o: partial(torch.embedding, torch.randn(o.rows, 3), torch.randint(o.rows, (o.ids,))),
    "cumprod": lambda o: partial(torch.cumprod, o.between(0.9, 1.1), 1),
    "flip": lambda o: partial(torch.flip, o.matrix(), (1,)),
    "roll": lambda o: partial(torch.roll, o.matrix(), 3, 1),
    "tril": lambda o: partial(torch.tril, o.matrix()),
    "triu": lambda o: partial(torch.triu, o.matrix()),
    **ON_IMAGES,
    "atan2": lambda o: partial(torch.atan2, o.matrix(), o.matrix()),
    "lgamma": lambda o: partial(torch.lgamma, o.between(0.1, 20)),
    "digamma": lambda o: partial(torch.digamma, o.between(0.1, 20)),
    "ctc_loss": transcribe,
}


@functools.lru_cache(maxsize=2)  # The styles of one operator take turns.
def step_in(mode: str) -> "partial[Any]":
    name, layout, size, style = mode.split("/")
    use = USES[name](replace(SIZES[size], layout=LAYOUTS[layout]))
    if style == "compile":
        use = partial(torch.compile(use.func, dynamic=False), *use.args, **use.keywords)
    use()
    return use


def modes_of(names: list[str], styles: list[str]) -> list[str]:
    return [
        f"{name}/{layout}/{size}/{style}"
        for name in names
        for layout in (LAYOUTS if name in ON_IMAGES else ["plain"])
        for size in SIZES
        for style in styles
    ]


def main(styles: str, *names: str) -> None:
    if unknown := [name for name in names if name not in USES]:
        sys.exit(f"no operator {', '.join(unknown)}: choose from {', '.join(USES)}")
    set_up()
    modes = modes_of(list(names or USES), styles.split(","))
    # Past these, a function would run eagerly.
    torch._dynamo.config.recompile_limit = torch._dynamo.config.accumulated_recompile_limit = 4 * len(modes)
    with torch.inference_mode():
        serve(modes, step_in)


if __name__ == "__main__":
    main(*sys.argv[1:])
