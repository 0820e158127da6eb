"""Compares `graft embed`, and training with --match, with sentence-transformers."""

import json
import math
from pathlib import Path

import numpy as np
import torch
from embed_race import model_folder
from programs import GRAFT, require, require_close, run
from safetensors.numpy import load_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss
from torch import Tensor

Pairs = list[tuple[str, str]]

DISTINCT: Pairs = [
    ("Where is my parcel?", "The card is on its way"),
    ("My card has not come yet, and I ordered it two weeks ago", "Track a delivery"),
    ("I forgot my PIN", "Passwords and codes"),
    ("Why was I charged twice?", "Refunds"),
    ("Can I pay abroad?", "Fees for payments in other currencies, and how the rate is set"),
    ("Someone stole my phone", "Lost devices"),
]
# A repeated match, a repeated text, and a match that is another row's text.
REPEATED: Pairs = [
    *DISTINCT,
    ("I want my money back", "Refunds"),
    ("Why was I charged twice?", "Wrong payments"),
    ("Has the post been?", "Where is my parcel?"),
]


def write_pairs(pairs: Pairs, path: Path) -> Path:
    path.write_text("".join(json.dumps({"a": a, "b": b}) + "\n" for a, b in pairs))
    return path


def is_false_negative(pairs: Pairs, row: int, match: str) -> bool:
    text = pairs[row][0]
    return match == text or (text, match) in pairs


def masked_loss(model: SentenceTransformer, pairs: Pairs) -> Tensor:
    """Its loss on each row alone, with the matches that are true negatives as further columns."""
    loss = MultipleNegativesRankingLoss(model)
    texts, matches = (
        model(model.preprocess(list(side)))["sentence_embedding"] for side in zip(*pairs, strict=True)
    )
    if pairs is DISTINCT:
        whole: Tensor = loss.compute_loss_from_embeddings([texts, matches], None)
        return whole
    losses = []
    for row in range(len(pairs)):
        others = [at for at, (_, match) in enumerate(pairs) if not is_false_negative(pairs, row, match)]
        columns = [texts[[row]], *(matches[[at]] for at in [row, *others])]
        losses.append(loss.compute_loss_from_embeddings(columns, None))
    return torch.stack(losses).mean()


def check_step(pairs: Pairs, scratch: Path) -> str:
    """A step of SGD at the rate 1 moves each weight by its gradient."""
    folder, out = model_folder(), scratch / "run"
    data = ["--data", write_pairs(pairs, scratch / "pairs.jsonl"), "--text", "a", "--match", "b"]
    step = ["--steps", 1, "--batch", len(pairs), "--valid-fraction", 0, "--dropout", 0]
    sgd = ["--optimizer", "sgd", "--lr", 1, "--clip", 0, "--schedule", "constant"]
    run(GRAFT, "train", "--init", folder, *data, *step, *sgd, "--out", out)
    run(GRAFT, "export", out / "last.ckpt", "--to", f"{scratch}/tuned/")
    after = load_file(scratch / "tuned" / "model.safetensors")

    model = SentenceTransformer(str(folder), device="cpu").eval()
    loss = masked_loss(model, pairs)
    torch.autograd.backward(loss)
    found = json.loads((out / "metrics.jsonl").read_text())["loss"]
    require(math.isclose(found, loss.item(), abs_tol=1e-4), f"the loss is {found}, not {loss.item()}")
    errors = [
        require_close(name, weight.detach().numpy() - after[name], weight.grad.numpy(), 1e-4)
        for name, weight in model[0].auto_model.named_parameters()
        if weight.grad is not None
    ]
    return f"loss {found:.4f}; {len(errors)} gradients within {max(errors):.1g}"


def check_recall(scratch: Path) -> str:
    colours = ["red", "green", "blue", "dark red", "pale green", "sky blue"]
    things = [("car", "vehicle"), ("bus", "vehicle"), ("hat", "garment"), ("cap", "lid"), ("cap", "garment")]
    pairs = [(f"a {colour} {thing}", f"{colour[-3:]} {kind}") for colour in colours for thing, kind in things]
    pairs += [(f"number {number}", f"{number * 7} days") for number in range(20)] + REPEATED
    folder = model_folder()
    data = ["--data", write_pairs(pairs, scratch / "pairs.jsonl"), "--text", "a", "--match", "b"]
    found = json.loads(run(GRAFT, "eval", folder, *data, "--json"))

    model = SentenceTransformer(str(folder), device="cpu")
    matches = sorted({match for _, match in pairs})
    logits = 20 * model.encode([text for text, _ in pairs]) @ model.encode(matches).T
    ranks, losses = [], []
    for row, (_, own) in enumerate(pairs):
        rivals = logits[row, [not is_false_negative(pairs, row, match) for match in matches]]
        margins = rivals - logits[row, matches.index(own)]
        ranks.append(1 + (margins >= 0).sum())
        losses.append(np.log1p(np.exp(margins).sum()))
    wanted = {
        "loss": np.mean(losses),
        **{f"recall_at_{k}": np.mean(np.less_equal(ranks, k)) for k in (1, 10)},
    }
    for name, value in wanted.items():
        require(math.isclose(found[name], value, abs_tol=1e-4), f"{name} is {found[name]}, not {value}")
    return ", ".join(f"{name} {value:.4f}" for name, value in wanted.items())


def check_rows(scratch: Path) -> str:
    odd = ["", "  ", "Ünïcödé 東京 🙂", "two\nlines", "word " * 400, "Where is my parcel?"]
    texts = [text for pair in REPEATED for text in pair] + odd
    folder, rows = model_folder(), scratch / "rows.npy"
    data = write_pairs([(text, "") for text in texts], scratch / "texts.jsonl")
    run(GRAFT, "embed", folder, "--data", data, "--text", "a", "--to", rows)
    wanted = SentenceTransformer(str(folder), device="cpu").encode(texts)
    return f"{len(texts)} texts within {require_close('the embeddings', np.load(rows), wanted, 1e-5):.1g}"
