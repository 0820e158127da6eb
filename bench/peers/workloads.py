"""The benchmark workloads, as bench/workload.cpp has them too.

One step is forward, backward and the optimizer update, in f32, on one fixed random batch.
"""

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
