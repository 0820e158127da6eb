"""Embeds a table's texts in Graft, sentence-transformers and ONNX Runtime: all at once, and one at a time.

Each side runs in a process of its own. Its times cover tokenizing, and Graft's compiling, but not loading.
"""

import csv
import json
import os
import random
import sys
import time
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download
from programs import GRAFT, GRAFT_SIDE, ROOT, require_close, run

sys.path.append(str(ROOT / "bench"))
from peer_processes import KEEP_FREED_MEMORY  # noqa: E402
from rounds import print_table  # noqa: E402

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SINGLE_TEXTS = 1000
# How many times as fast Graft is to be.
GOALS = {"sentence-transformers": 1.5, "onnx": 1.0, "onnx-fused": 1.0}
TIMES = ("all", "one_first", "one_again")


def model_folder() -> Path:
    return Path(snapshot_download(MODEL, allow_patterns=["*.json", "*.txt", "model.safetensors"]))


def write_texts(table: Path, path: Path) -> None:
    """Shuffled, so that the first ones have all kinds of lengths."""
    with table.open(newline="") as lines:
        texts = [record["text"] for record in csv.DictReader(lines)]
    random.Random(0).shuffle(texts)
    path.write_text("".join(f"{text}\0" for text in texts))


def race(table: Path, threads: int, scratch: Path) -> bool:
    """Whether Graft meets all its goals. The table has a column "text"."""
    folder, texts, rows = model_folder(), scratch / "texts", scratch / "rows.npy"
    write_texts(table, texts)
    start = time.perf_counter()
    run(GRAFT, "embed", folder, "--data", table, "--text", "text", "--to", rows, "--threads", threads)
    print(f"`graft embed` takes {time.perf_counter() - start:.1f} s from start to end.\n", flush=True)

    graft = json.loads(run(GRAFT_SIDE, "time_embedder", folder, texts, threads, SINGLE_TEXTS, rows))
    own_rows = np.load(rows)
    results = {"Graft": graft}
    os.environ["GLIBC_TUNABLES"] = KEEP_FREED_MEMORY
    for peer in GOALS:
        script = Path(__file__).with_name("embed_peers.py")
        results[peer] = json.loads(run(sys.executable, script, peer, folder, texts, threads, rows))
        require_close(f"the embeddings of {peer}", own_rows, np.load(rows), 1e-4)

    def cells(side: str) -> list[str]:
        result = results[side]
        times = [f"{result['all']:.1f} s", *(f"{1000 * result[name]:.2f} ms" for name in TIMES[1:])]
        ratios = [f"{result[name] / graft[name]:.2f}" for name in TIMES]
        return [side, result.get("setting", ""), *times, ", ".join(ratios)]

    heads = ["", "Setting", "All texts", "One text, first pass", "One text, again", "Graft's lead"]
    print_table(heads, [cells(side) for side in results])
    return all(results[peer][name] > goal * graft[name] for peer, goal in GOALS.items() for name in TIMES)
