"""Fine-tunes a GPT-2 folder with LoRA in PyTorch, as `finetune.py` has Graft do.

For speed and memory it does without transformers, and fuses attention and AdamW.

Usage: python torch_lora.py FOLDER TOKENS [MODE]. With a mode it does the whole job and prints the validation
loss. Without one it times single steps, as bench/peers/turns.py describes.
"""

import itertools
import json
import sys
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from finetune import SETTINGS
from programs import ROOT
from safetensors.torch import load_file
from torch import Tensor, nn

sys.path += [str(ROOT / "tests" / "fixtures"), str(ROOT / "bench" / "peers")]
from torch_models import Gpt, Projection  # noqa: E402
from torch_modes import enter, serve_modes, set_up  # noqa: E402
from turns import Step  # noqa: E402

PADDING = -100


class Adapted(nn.Module):
    def __init__(self, base: Projection, rank: int) -> None:
        super().__init__()
        self.weight, self.bias = base.weight, base.bias
        self.lora_a = nn.Linear(self.weight.shape[0], rank, bias=False)
        self.lora_b = nn.Parameter(torch.zeros(self.weight.shape[1], rank))

    def forward(self, x: Tensor) -> Tensor:
        rows = x.flatten(0, 1)
        base = torch.addmm(self.bias, rows, self.weight)
        return torch.addmm(base, self.lora_a(rows), self.lora_b.T).unflatten(0, x.shape[:2])


def load_model(folder: Path) -> Gpt:
    config = json.loads((folder / "config.json").read_text())
    vocabulary, layers, heads = config["vocab_size"], config["n_layer"], config["n_head"]
    with torch.device("meta"):
        model = Gpt(vocabulary, layers, heads, config["n_embd"], config["n_positions"], rank=0)
    weights = load_file(folder / "model.safetensors")
    model.load_state_dict({name: weights[name] for name in model.state_dict()}, assign=True)
    model.requires_grad_(False)
    for block in model.transformer.h:
        for projections in (block.attn, block.mlp):
            projections.update({name: Adapted(base, SETTINGS.lora) for name, base in projections.items()})
    return model


def batches(tokens: Tensor) -> list[tuple[Tensor, Tensor]]:
    """Consecutive windows, the last one padded."""
    padding = (0, -(len(tokens) - 1) % SETTINGS.context)
    x = F.pad(tokens[:-1], padding).view(-1, SETTINGS.context)
    y = F.pad(tokens[1:], padding, value=PADDING).view(-1, SETTINGS.context)
    return list(zip(x.split(SETTINGS.batch), y.split(SETTINGS.batch), strict=True))


def loss_of(model: Gpt, x: Tensor, y: Tensor) -> Tensor:
    return F.cross_entropy(model(x).flatten(0, 1), y.flatten(), ignore_index=PADDING)


def training_step(model: Gpt, tokens: Tensor, compiles: bool) -> Step:
    adapters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(
        adapters, SETTINGS.lr, (0.9, SETTINGS.beta2), weight_decay=SETTINGS.weight_decay, fused=True
    )
    forward = torch.compile(loss_of) if compiles else loss_of
    upcoming = itertools.cycle(batches(tokens))

    def step() -> float:
        optimizer.zero_grad()
        loss = forward(model, *next(upcoming))
        loss.backward()
        nn.utils.clip_grad_norm_(adapters, SETTINGS.clip, foreach=True)
        optimizer.step()
        return loss.item()

    return step


@torch.no_grad()
def mean_loss(model: Gpt, tokens: Tensor) -> float:
    total = sum(loss_of(model, x, y).item() * int((y != PADDING).sum()) for x, y in batches(tokens))
    return total / (len(tokens) - 1)


def main(folder: str, data: str, mode: str | None = None) -> None:
    set_up()
    model = load_model(Path(folder))
    tokens = torch.from_numpy(np.load(data)).long()
    boundary = len(tokens) - int(len(tokens) * SETTINGS.valid_fraction + 0.5)
    train, valid = tokens[:boundary], tokens[boundary:]
    if mode is None:
        serve_modes(lambda compiles: training_step(model, train, compiles))
        return

    step = training_step(model, train, enter(mode).compiles)
    for _ in range(SETTINGS.steps):
        step()
    print(mean_loss(model, valid))


if __name__ == "__main__":
    main(*sys.argv[1:])
