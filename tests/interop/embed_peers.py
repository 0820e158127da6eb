"""Times the peers of `embed_race.py`, each in the setting that is quickest on a part of the texts.

Usage: python embed_peers.py sentence-transformers|onnx|onnx-fused FOLDER TEXTS THREADS ROWS.npy
TEXTS has a NUL after each text. Prints the times as JSON, and saves the embeddings.
"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from embed_race import SINGLE_TEXTS
from huggingface_hub import hf_hub_download
from programs import ROOT, Array

BATCHES = (16, 32, 64, 128)
ONNX_MODEL = "Xenova/all-MiniLM-L6-v2"

Embed = Callable[[list[str]], Array]


def sentence_transformers_settings(folder: str, threads: int) -> dict[str, Embed]:
    import torch
    from sentence_transformers import SentenceTransformer

    sys.path.append(str(ROOT / "bench" / "peers"))
    from torch_modes import enter, onednn_can_replace_mkl, set_up

    set_up()
    torch.set_num_threads(threads)
    model = SentenceTransformer(folder, device="cpu")

    def embed(mode: str, batch: int, texts: list[str]) -> Array:
        enter(mode)
        return model.encode(texts, batch_size=batch, show_progress_bar=False)

    modes = ["eager", "eager+onednn"] if onednn_can_replace_mkl() else ["eager"]
    return {f"{mode}, batch {batch}": partial(embed, mode, batch) for mode in modes for batch in BATCHES}


def onnx_settings(folder: str, threads: int, fuses: bool) -> dict[str, Embed]:
    import onnxruntime
    from onnxruntime.transformers.optimizer import optimize_model
    from tokenizers import Tokenizer

    graph: str | bytes = hf_hub_download(ONNX_MODEL, "onnx/model.onnx")
    if fuses:  # Attention, the norms and GELU each become one of its own kernels.
        graph = optimize_model(graph, "bert", num_heads=12, hidden_size=384).model.SerializeToString()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(graph, options)
    tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)

    def embed_batch(texts: list[list[int]]) -> Array:
        ids = np.zeros((len(texts), len(texts[0])), np.int64)
        for row, text in zip(ids, texts, strict=True):
            row[: len(text)] = text
        mask = (ids != 0).astype(np.int64)
        tokens = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[0]
        sums = (mask[:, None].astype(np.float32) @ tokens)[:, 0]
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)

    def embed(batch: int, texts: list[str]) -> Array:
        ids = [encoding.ids for encoding in tokenizer.encode_batch_fast(texts)]
        order = sorted(range(len(ids)), key=lambda index: -len(ids[index]))
        rows = np.empty((len(ids), 384), np.float32)
        for first in range(0, len(ids), batch):
            chosen = order[first : first + batch]
            rows[chosen] = embed_batch([ids[index] for index in chosen])
        return rows

    return {f"batch {batch}": partial(embed, batch) for batch in BATCHES}


def timed(embed: Embed, calls: list[list[str]]) -> tuple[float, Array]:
    start = time.perf_counter()
    rows = [embed(texts) for texts in calls]
    return time.perf_counter() - start, np.concatenate(rows)


def quickest(settings: dict[str, Embed], calls: list[list[str]]) -> str:
    return min(settings, key=lambda name: timed(settings[name], calls)[0])


def main(peer: str, folder: str, texts_file: str, threads: str, rows_file: str) -> None:
    texts = Path(texts_file).read_text().split("\0")[:-1]
    if peer == "sentence-transformers":
        settings = sentence_transformers_settings(folder, int(threads))
    else:
        settings = onnx_settings(folder, int(threads), fuses=peer == "onnx-fused")
    singles = [[text] for text in texts[:SINGLE_TEXTS]]
    # Texts of a middle length, whose batches have as little padding as those of the whole file.
    trial = sorted(texts, key=len)[len(texts) // 2 :][:512]

    next(iter(settings.values()))(trial)  # Warms up.
    for_all = quickest(settings, [trial])
    for_one = quickest(settings, singles[:50])
    seconds, rows = timed(settings[for_all], [texts])
    np.save(rows_file, rows)
    one_first, one_again = (timed(settings[for_one], singles)[0] / len(singles) for _ in range(2))
    print(json.dumps({"setting": for_all, "all": seconds, "one_first": one_first, "one_again": one_again}))


if __name__ == "__main__":
    main(*sys.argv[1:])
