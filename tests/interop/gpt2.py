"""GPT-2 in Graft against transformers, as it is and after each way to fine-tune it."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import torch
import transformers
from onnx_runtime import Session
from programs import GRAFT, ROOT, Array, graft_outputs, prepare_gpt2, require, require_close, run
from safetensors.numpy import load_file, save_file

TOLERANCE = 1e-3
CONTEXT = 32
WINDOWS = 2

transformers.logging.disable_progress_bar()
transformers.logging.set_verbosity_error()


def prepare(scratch: Path) -> tuple[Path, Path]:
    folder, tokens = prepare_gpt2(ROOT / "LICENSE", scratch)
    np.save(tokens, np.load(tokens)[: WINDOWS * CONTEXT + 1])
    return folder, tokens


def reference(folder: Path, tokens: Path) -> tuple[Array, Array, float]:
    """The windows, and transformers' logits and loss on them."""
    ids = torch.from_numpy(np.load(tokens)).long()
    x = ids[:-1].view(-1, CONTEXT)
    with torch.no_grad():
        logits = transformers.GPT2LMHeadModel.from_pretrained(folder).eval()(x).logits
    return x.numpy(), logits.numpy(), torch.nn.functional.cross_entropy(logits.flatten(0, 1), ids[1:]).item()


def check_eval(model: Path, tokens: Path, wanted: float) -> float:
    loss = json.loads(run(GRAFT, "eval", model, "--data", tokens, "--context", CONTEXT, "--json"))["loss"]
    return require_close("graft eval", np.array([loss]), np.array([wanted]), TOLERANCE)


def check_pretrained(scratch: Path) -> str:
    folder, tokens = prepare(scratch)
    x, logits, loss = reference(folder, tokens)
    found = graft_outputs(folder, tokens, scratch, CONTEXT).reshape(logits.shape)
    error = require_close("Graft's logits", found, logits, TOLERANCE)
    run(GRAFT, "export", folder, "--to", scratch / "model.onnx")
    exported = require_close(
        "the ONNX file's logits", Session(scratch / "model.onnx")(x=x), logits, TOLERANCE
    )
    return f"logits {error:.1e}, loss {check_eval(folder, tokens, loss):.1e}, ONNX logits {exported:.1e}"


def check_variants(scratch: Path) -> str:
    """Small random models in the other forms that transformers reads, as they are and after fine-tuning."""
    torch.manual_seed(0)
    sizes = {"vocab_size": 50, "n_positions": CONTEXT, "n_embd": 16, "n_layer": 2, "n_head": 2}
    config = transformers.GPT2Config(**sizes, initializer_range=0.3, bos_token_id=0, eos_token_id=0)
    folder, tokens = scratch / "model", scratch / "tokens.npy"
    transformers.GPT2LMHeadModel(config).save_pretrained(folder)
    np.save(tokens, torch.randint(50, (WINDOWS * CONTEXT + 1,)).numpy())
    settings, tied = json.loads((folder / "config.json").read_text()), load_file(folder / "model.safetensors")
    untied = tied | {"lm_head.weight": torch.randn(50, 16).numpy()}
    head_alone = {name: tensor for name, tensor in untied.items() if "wte" not in name}

    errors = []
    for keys, tensors in [
        ({}, tied),
        ({"num_attention_heads": 8}, tied),
        ({}, head_alone),
        ({"tie_word_embeddings": False}, untied),
        ({}, untied),
    ]:
        (folder / "config.json").write_text(json.dumps(settings | keys))
        save_file(tensors, folder / "model.safetensors", {"format": "pt"})
        errors.append(check_eval(folder, tokens, reference(folder, tokens)[2]))

    checkpoint = tune(folder, tokens, [], scratch)
    run(GRAFT, "export", checkpoint, "--to", folder / "model.safetensors")
    errors.append(check_eval(checkpoint, tokens, reference(folder, tokens)[2]))
    return f"{len(errors)} folders, loss {max(errors):.1e}"


def tune(folder: Path, tokens: Path, flags: list[str], scratch: Path) -> Path:
    settings = ["--context", CONTEXT, "--batch", WINDOWS, "--steps", 3, "--valid-fraction", 0, "--no-shuffle"]
    run(GRAFT, "train", "--init", folder, "--data", tokens, "--out", scratch / "run", *settings, *flags)
    return scratch / "run" / "best.ckpt"


def check_tuned(flags: list[str], trained: str, scratch: Path) -> str:
    """Just the weights whose names match `trained` change, and transformers computes the same loss."""
    folder, tokens = prepare(scratch)
    checkpoint, tuned = tune(folder, tokens, flags, scratch), scratch / "tuned"
    tuned.mkdir()
    shutil.copy(folder / "config.json", tuned)
    run(GRAFT, "export", checkpoint, "--to", tuned / "model.safetensors")

    before, after = load_file(folder / "model.safetensors"), load_file(tuned / "model.safetensors")
    changed = {name for name, tensor in after.items() if not np.array_equal(tensor, before[name])}
    wanted = {name for name in after if re.search(trained, name)}
    require(changed == wanted, f"these should have changed and did not, or the reverse: {changed ^ wanted}")
    old, new = reference(folder, tokens)[2], reference(tuned, tokens)[2]
    require(new < old, f"the loss rose from {old} to {new}")
    error = check_eval(checkpoint, tokens, new)
    return f"{len(changed)} tensors change, loss {old:.2f} -> {new:.2f}, transformers' differs by {error:.1e}"
