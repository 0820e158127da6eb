"""The benchmark workloads, as bench/workload.cpp has them too.

One step is forward, backward and the optimizer update, on one fixed random batch.
"""

import math
from dataclasses import dataclass
from typing import Any

Workload = dict[str, Any]

WORKLOADS: dict[str, Workload] = {
    "tiny": dict(kind="mlp", batch=32, widths=[2, 16, 16, 2]),
    "mlp": dict(kind="mlp", batch=128, widths=[784, 256, 128, 10]),
    "cnn": dict(kind="cnn", batch=64),
    "resnet20": dict(kind="resnet20", batch=64),
    "lstm": dict(kind="lstm", batch=32, context=64, vocab=65, embed=64, hidden=256),
    "gpt": dict(kind="gpt", batch=12, context=64, vocab=65, layers=4, heads=4, width=128),
    "gpt-wide": dict(kind="gpt", batch=4, context=256, vocab=65, layers=6, heads=6, width=384),
    "odd-mlp": dict(kind="mlp", batch=50, widths=[784, 333, 100, 10]),
    "odd-cnn": dict(kind="cnn", batch=50),
    "odd-resnet20": dict(kind="resnet20", batch=50),
    "odd-lstm": dict(kind="lstm", batch=50, context=50, vocab=65, embed=100, hidden=333),
    "odd-gpt": dict(kind="gpt", batch=50, context=33, vocab=65, layers=3, heads=4, width=100),
}

# The architectures of all-MiniLM-L6-v2, SmolLM2-135M with LoRA, ResNet-18 and ViT-S/16.
FINETUNING: dict[str, Workload] = {
    "minilm": dict(kind="minilm", batch=32, context=64),
    "smollm": dict(kind="smollm", batch=2, context=256),
    "smollm-long": dict(kind="smollm", batch=1, context=2048),
    "resnet18": dict(kind="resnet18", batch=16),
    "vit": dict(kind="vit", batch=8),
}

# The physics-informed network of bench/gradients.cpp.
BURGERS: Workload = dict(points=4096, widths=[2, 32, 32, 32, 32, 1], viscosity=0.01 / math.pi)

# The ways to run a step in PyTorch, which torch_modes.py explains.
F32_MODES = ["eager", "compile", "eager+onednn", "compile+onednn"]
BF16_MODES = ["eager+bf16", "compile+bf16"]
# A whole job is too short, and its shapes too many, to repay compiling.
JOB_MODES = ["eager", "eager+onednn", "eager+bf16"]


@dataclass(frozen=True)
class Job:
    """A whole fine-tuning run. AdamW clips at 1, warms up for a tenth of the steps, and follows a cosine."""

    model: str
    epochs: int
    batch: int
    rate: float
    in_bf16: bool = False


JOBS = {
    "intents": Job("sentence-transformers/all-MiniLM-L6-v2", epochs=3, batch=32, rate=4e-4),
    "maths": Job("HuggingFaceTB/SmolLM2-135M-Instruct", epochs=1, batch=4, rate=1e-3),
    "flowers": Job("timm/resnet18.a1_in1k", epochs=5, batch=16, rate=1e-3),
}
