"""The workloads in PyTorch at its fastest, with a fused optimizer and channels-last images.

Usage: python torch_step.py WORKLOAD MODE... It then takes requests, as turns.py describes.
"""

import sys
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_modes import Style, autocast, serve_modes, set_up
from turns import Step
from workloads import FINETUNING, WORKLOADS, Workload


class Residual(nn.Module):
    def __init__(self, cin: int, cout: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(cin, cout, 3, stride, 1, bias=False),
            nn.BatchNorm2d(cout),
            nn.ReLU(True),
            nn.Conv2d(cout, cout, 3, 1, 1, bias=False),
            nn.BatchNorm2d(cout),
        )
        self.skip = (
            nn.Identity()
            if stride == 1
            else nn.Sequential(nn.Conv2d(cin, cout, 1, stride, bias=False), nn.BatchNorm2d(cout))
        )

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.body(x) + self.skip(x))


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.ln1, self.ln2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.proj = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        b, t, c = x.shape
        q, k, v = (z.view(b, t, self.heads, -1).transpose(1, 2) for z in self.qkv(self.ln1(x)).split(c, 2))
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.proj(mixed.transpose(1, 2).reshape(b, t, c))
        return x + self.down(F.gelu(self.up(self.ln2(x)), approximate="tanh"))


class Gpt(nn.Module):
    def __init__(self, w: Workload) -> None:
        super().__init__()
        self.tokens = nn.Embedding(w["vocab"], w["width"])
        nn.init.normal_(self.tokens.weight, std=0.02)
        self.positions = nn.Parameter(0.02 * torch.randn(w["context"], w["width"]))
        self.blocks = nn.Sequential(*(Block(w["width"], w["heads"]) for _ in range(w["layers"])))
        self.norm = nn.LayerNorm(w["width"])

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(self.norm(self.blocks(self.tokens(x) + self.positions)), self.tokens.weight)


class Lstm(nn.Module):
    def __init__(self, w: Workload) -> None:
        super().__init__()
        self.tokens = nn.Embedding(w["vocab"], w["embed"])
        self.cell = nn.LSTM(w["embed"], w["hidden"], batch_first=True)
        self.head = nn.Linear(w["hidden"], w["vocab"])

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.cell(self.tokens(x))[0])


def build(w: Workload) -> tuple[nn.Module, Tensor, Tensor]:
    batch = w["batch"]
    if w["kind"] in ("gpt", "lstm"):
        x, y = torch.randint(w["vocab"], (2, batch, w["context"]))
        return (Gpt if w["kind"] == "gpt" else Lstm)(w), x, y
    if w["kind"] == "mlp":
        widths = w["widths"]
        layers = [m for a, b in pairwise(widths) for m in (nn.Linear(a, b), nn.ReLU(True))]
        return (
            nn.Sequential(*layers[:-1]),
            torch.randn(batch, widths[0]),
            torch.randint(widths[-1], (batch,)),
        )
    if w["kind"] == "cnn":
        image = (1, 28, 28)
        model = nn.Sequential(
            nn.Conv2d(1, 32, 3, padding=1),
            nn.ReLU(True),
            nn.MaxPool2d(2),
            nn.Conv2d(32, 64, 3, padding=1),
            nn.ReLU(True),
            nn.MaxPool2d(2),
            nn.Flatten(),
            nn.Linear(3136, 128),
            nn.ReLU(True),
            nn.Linear(128, 10),
        )
    else:
        image = (3, 32, 32)
        widths = [16] * 4 + [32] * 3 + [64] * 3
        model = nn.Sequential(
            nn.Conv2d(3, 16, 3, padding=1, bias=False),
            nn.BatchNorm2d(16),
            nn.ReLU(True),
            *(Residual(a, b, b // a) for a, b in pairwise(widths)),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Linear(64, 10),
        )
    x = torch.randn(batch, *image).contiguous(memory_format=torch.channels_last)
    return model.to(memory_format=torch.channels_last), x, torch.randint(10, (batch,))


class Loss(nn.Module):
    def __init__(self, model: nn.Module, in_bf16: bool) -> None:
        super().__init__()
        self.model, self.in_bf16 = model, in_bf16

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        if not self.in_bf16:  # Even a disabled autocast takes time, which would show in the smallest steps.
            return self.loss_of(x, y)
        with autocast(in_bf16=True):
            return self.loss_of(x, y)

    def loss_of(self, x: Tensor, y: Tensor) -> Tensor:
        return F.cross_entropy(self.model(x).flatten(0, -2), y.flatten())


def training_step(w: Workload, style: Style, wrap: Callable[[nn.Module], nn.Module] | None = None) -> Step:
    model, x, y = build(w)
    weights = list(model.parameters())
    if w["kind"] == "resnet20":
        optimizer = torch.optim.SGD(weights, 0.01, momentum=0.9, weight_decay=5e-4, fused=True)
    else:
        optimizer = torch.optim.AdamW(weights, 1e-4, weight_decay=0.01, fused=True)

    loss_of = Loss(model, style.in_bf16)
    if style.compiles:
        loss_of.forward = torch.compile(loss_of.forward)  # type: ignore[method-assign]
    forward = wrap(loss_of) if wrap else loss_of.forward

    def step() -> float:
        optimizer.zero_grad()
        loss = forward(x, y)
        loss.backward()
        if w["kind"] == "gpt":
            nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
        optimizer.step()
        return loss.item()

    return step


def step_named(name: str, style: Style) -> Step:
    if name in WORKLOADS:
        return training_step(WORKLOADS[name], style)
    from torch_finetuning import finetuning_step  # Only these pay for transformers' memory.

    return finetuning_step(FINETUNING[name], style)


def main(name: str, *modes: str) -> None:
    set_up()
    serve_modes(partial(step_named, name), modes)


if __name__ == "__main__":
    main(*sys.argv[1:])
