"""LoRA against PEFT: the gradients of a step, and adapter folders in both directions."""

import json
import warnings
from pathlib import Path
from typing import Any

import llama
import numpy as np
import peft
import torch
import transformers
from programs import GRAFT, Array, require, require_close, run
from safetensors.numpy import load_file

TOLERANCE = 1e-3
GRADIENT_TOLERANCE = 1e-4  # Of each tensor's largest gradient.
TENSORS = "adapter_model.safetensors"

# A small model, and how PEFT is told to adapt it.
CASES: list[tuple[str, dict[str, Any]]] = [
    ("gpt2", {"target_modules": "all-linear", "fan_in_fan_out": True}),
    ("biases", {"target_modules": "all-linear"}),
    ("mistral window", {"target_modules": "all-linear", "use_rslora": True}),
    ("qwen2", {"target_modules": "all-linear", "lora_alpha": 3}),
    ("qwen3", {"target_modules": "all-linear"}),
    ("llama3", {"target_modules": r".*\.[02]\..*\.(q|down)_proj"}),
    ("plain", {"target_modules": ["v_proj", "lm_head"]}),
    ("tied", {"layers_to_transform": [1]}),
]


def save_base(name: str, folder: Path) -> None:
    if name != "gpt2":
        llama.random_model(*llama.SMALL_MODELS[name]).save_pretrained(folder)
        return
    torch.manual_seed(0)
    sizes = {
        "vocab_size": llama.SIZES["vocab_size"],
        "n_positions": 32,
        "n_embd": 16,
        "n_layer": 2,
        "n_head": 2,
    }
    config = transformers.GPT2Config(**sizes, initializer_range=0.3, bos_token_id=0, eos_token_id=0)
    transformers.GPT2LMHeadModel(config).save_pretrained(folder)


def train(base: Path, x: Array, flags: list[object], scratch: Path) -> Path:
    """On the windows x as one batch. Each token's label is the next, and the last one's is 0."""
    np.save(scratch / "train.npy", np.append(x.flatten(), 0).astype(np.int32))
    data = ["--data", scratch / "train.npy", "--context", x.shape[1], "--valid-fraction", 0, "--no-shuffle"]
    recipe = ["--batch", len(x), "--schedule", "constant", "--warmup", 0, "--clip", 0]
    recipe += ["--dropout", 0]  # A GPT-2 folder has dropout, and the gradients are compared without.
    run(GRAFT, "train", "--init", base, *data, *recipe, *flags, "--out", scratch / "run", "--overwrite")
    return scratch / "run" / "last.ckpt"


def gradients_of(model: Any, x: Array) -> dict[str, Array]:
    labels = torch.from_numpy(np.append(x.flatten()[1:], 0)).long()
    logits = model(torch.from_numpy(x).long()).logits
    torch.nn.functional.cross_entropy(logits.flatten(0, 1), labels).backward()
    trained = {name: tensor for name, tensor in model.named_parameters() if tensor.requires_grad}
    return {name.replace(".default", ""): tensor.grad.numpy() for name, tensor in trained.items()}


def compare_exported(what: str, checkpoint: Path, base: Path, x: Array, scratch: Path) -> float:
    """PEFT loads every tensor of the exported adapter, and gives Graft's logits."""
    folder = scratch / "exported"
    run(GRAFT, "export", checkpoint, "--to", f"{folder}/", "--adapter")
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*(missing adapter keys|fan_in_fan_out|Unexpected keyword).*")
        model = peft.PeftModel.from_pretrained(llama.loaded(base), folder)
    names = {name.replace(".default", "") for name, _ in model.named_parameters() if "lora_" in name}
    require(names == set(load_file(folder / TENSORS)), f"{what}: PEFT adapts other layers")
    return llama.compare_logits(what, checkpoint, model, x, scratch)


def check_peft_adapters(scratch: Path) -> str:
    """Graft reads PEFT's adapter, takes a step of SGD at a rate of 1, and hands it back."""
    x = llama.random_windows()
    logit_errors, gradient_errors = [], []
    for name, keys in CASES:
        base, adapter, merged = scratch / name, scratch / f"{name} adapter", scratch / f"{name} merged"
        save_base(name, base)
        # Both matrices start at random, so both have gradients.
        config = peft.LoraConfig(**{"r": 4, "lora_alpha": 2, "init_lora_weights": False} | keys)
        model = peft.get_peft_model(llama.loaded(base), config).eval()
        with warnings.catch_warnings(action="ignore"):
            model.save_pretrained(adapter)

        run(GRAFT, "export", base, "--adapter", adapter, "--to", f"{merged}/")
        logit_errors.append(llama.compare_logits(name, merged, model, x, scratch))

        step: list[object] = ["--adapter", adapter, "--optimizer", "sgd", "--lr", 1, "--steps", 1]
        checkpoint = train(base, x, step, scratch)
        logit_errors.append(compare_exported(f"{name}, exported", checkpoint, base, x, scratch))
        before, after = load_file(adapter / TENSORS), load_file(scratch / "exported" / TENSORS)
        gradients = gradients_of(model, x)
        require(set(after) == set(gradients), f"{name}: Graft trains other tensors")
        for tensor, wanted in gradients.items():
            found, largest = before[tensor] - after[tensor], np.abs(wanted).max()
            gradient_errors.append(
                require_close(tensor, found / largest, wanted / largest, GRADIENT_TOLERANCE)
            )
    return (
        f"{len(CASES)} models, logits {max(logit_errors):.1e}, gradients {max(gradient_errors):.1e} relative"
    )


def check_graft_adapters(scratch: Path) -> str:
    """Adapters that Graft began load in PEFT, and `eval` reads them back."""
    x = llama.random_windows()
    errors = []
    for name, flags in [
        ("gpt2", []),
        ("gpt2", ["--lora-on", "attn.c_proj"]),
        ("plain", ["--lora-alpha", "0.5"]),
        ("qwen3", ["--lora-alpha", "8", "--lora-on", "q_proj,*.1.mlp.*"]),
    ]:
        base = scratch / name
        save_base(name, base)
        checkpoint = train(base, x, ["--lora", 4, "--steps", 3, "--lr", 0.03, *flags], scratch)
        errors.append(compare_exported(name, checkpoint, base, x, scratch))

        def loss_of(*model: object) -> float:
            data = ["--data", scratch / "train.npy", "--context", x.shape[1], "--batch", 1]
            return float(json.loads(run(GRAFT, "eval", *model, *data, "--json"))["loss"])

        tuned = loss_of(checkpoint)
        require(tuned < loss_of(base) - TOLERANCE, f"{name}: tuning did not lower the loss")
        require(loss_of(base, "--adapter", scratch / "exported") == tuned, f"{name}: it reads back otherwise")
    return f"{len(errors)} adapters, logits {max(errors):.1e}"
