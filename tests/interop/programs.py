"""Runs Graft's programs, and compares numbers."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file

ROOT = Path(__file__).resolve().parents[2]
GRAFT = ROOT / "build" / "graft"
GRAFT_SIDE = ROOT / "build" / "graft_interop"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "graft"

Array = Any


class Mismatch(Exception):
    """A check failed."""


def require(condition: object, fault: str) -> None:
    if not condition:
        raise Mismatch(fault)


def run(*command: object) -> str:
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True)
    require(result.returncode == 0, f"{' '.join(words)} failed:\n{result.stderr}")
    return result.stdout


def graft_outputs(model: Path, data: Path, scratch: Path, context: int = 0) -> Array:
    """What the model gives for all the data, flat. Without a context, windows are as in training."""
    run(GRAFT_SIDE, "outputs", model, data, context, scratch / "outputs.safetensors")
    return load_file(scratch / "outputs.safetensors")["y"]


def prepare_gpt2(text: Path, scratch: Path) -> tuple[Path, Path]:
    """distilgpt2's folder, which is downloaded once, and a file with the text's tokens."""
    folder = CACHE / "distilgpt2" / "gpt2"
    files = ["config.json", "model.safetensors", "tokenizer.json"]
    snapshot_download("distilbert/distilgpt2", local_dir=folder, allow_patterns=files)
    (scratch / "text.txt").write_bytes(text.read_bytes())  # The name tells the command what it is.
    ids = json.loads(run(GRAFT, "tokenize", folder, "--data", scratch / "text.txt"))
    np.save(scratch / "tokens.npy", np.array(ids, np.int32))
    return folder, scratch / "tokens.npy"


def require_close(what: str, found: Array, wanted: Array, tolerance: float) -> float:
    """Gives the largest absolute difference. NaN and infinity match only themselves."""
    require(found.shape == wanted.shape, f"{what}: the shape is {found.shape}, not {wanted.shape}")
    differ = (found != wanted) & ~(np.isnan(found) & np.isnan(wanted))
    error = float(np.abs(found[differ].astype(np.float64) - wanted[differ]).max(initial=0))
    require(error <= tolerance, f"{what}: differs by {error:.2g}, more than {tolerance:g}")
    return error
