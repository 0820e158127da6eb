"""The narrow precisions stay close to f32 on a published model and real text."""

import subprocess
from pathlib import Path

import numpy as np
from llama import SMOLLM2
from programs import GRAFT, ROOT, Array, require, run
from safetensors.numpy import load_file

USUAL_TEXT = ROOT / "docs" / "tutorial.md"
LEAST_GRADIENT_COSINE = {"bf16": 0.995, "int8": 0.98}


def adapters_after(scratch: Path, name: str, *flags: object) -> Array:
    """Trains on the text's first 512 tokens, and leaves the adapters in a folder of this name too."""
    data = ["--data", scratch / "text.txt", "--context", 256, "--valid-fraction", 0]
    batches = ["--batch", 2, "--no-shuffle", "--schedule", "constant"]
    out = ["--out", scratch / "run", "--overwrite"]
    run(GRAFT, "train", "--init", f"hf://{SMOLLM2}", *data, *batches, *out, "--steps", 1, *flags)
    run(GRAFT, "export", scratch / "run" / "last.ckpt", "--adapter", "--to", f"{scratch / name}/")
    tensors = load_file(scratch / name / "adapter_model.safetensors")
    return np.concatenate([tensors[key].flatten() for key in sorted(tensors)]).astype(np.float64)


def bf16_multiplies_in_f32() -> bool:
    command = [str(GRAFT), "explain", "--data", "spirals", "--precision", "bf16"]
    return "multiplies in f32" in subprocess.run(command, capture_output=True, text=True).stderr


def check_gradients(texts: list[Path], scratch: Path) -> str:
    """A step of SGD at the rate 1 moves each weight by its gradient."""
    (scratch / "text.txt").write_bytes((texts[0] if texts else USUAL_TEXT).read_bytes())
    # A new adapter's second matrix is zero, which leaves its first without a gradient. This gives it values.
    start = adapters_after(scratch, "start", "--lora", 16, "--lr", 1e-4)

    def gradient_in(precision: str) -> Array:
        sgd = ["--optimizer", "sgd", "--lr", 1, "--clip", 0, "--weight-decay", 0]
        flags = ["--adapter", scratch / "start", "--precision", precision, *sgd]
        return start - adapters_after(scratch, precision, *flags)

    exact = gradient_in("f32")
    reports = []
    for precision, least in LEAST_GRADIENT_COSINE.items():
        gradient = gradient_in(precision)
        cosine = gradient @ exact / np.linalg.norm(gradient) / np.linalg.norm(exact)
        require(cosine >= least, f"in {precision} the cosine to f32's gradient is {cosine:.4f}, not {least}")
        reports.append(f"{cosine:.4f} in {precision}")
    caveat = " (this CPU multiplies bf16 in f32)" if bf16_multiplies_in_f32() else ""
    return f"the cosine of the adapters' gradient to f32's is {' and '.join(reports)}{caveat}"
