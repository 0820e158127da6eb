"""Compares `graft predict` and `graft eval` on tables with transformers, for published classifiers."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import torch
import transformers
from programs import GRAFT, require, require_close, run

SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
RANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
TEXTS = [
    "A warm, funny film.",
    "Dull",
    'They said "never again"; I agree,\nand so will you.',
    "Crème brûlée at its best 🙂",
    "It goes on and on, " * 12 + "and then it stops.",
    "How long is the film?",
]
# Short enough to cut some texts. It leaves a pair 17 tokens, which do not halve evenly.
CONTEXT = 20


def write_table(path: Path, columns: dict[str, list[str]]) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return path


def predicted(name: str, table: Path, *flags: str) -> list[dict[str, str]]:
    printed = run(GRAFT, "predict", f"hf://{name}", "--data", table, "--context", CONTEXT, *flags)
    return list(csv.DictReader(io.StringIO(printed)))


def reference(name: str, *texts: list[str]) -> torch.Tensor:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(name).eval()
    inputs = tokenizer(*texts, padding=True, truncation=True, max_length=CONTEXT, return_tensors="pt")
    with torch.no_grad():
        logits: torch.Tensor = model(**inputs).logits
    return logits


def check_labels(scratch: Path) -> str:
    logits = reference(SENTIMENT, TEXTS)
    probabilities, classes = logits.softmax(1).max(1)
    numbers = [str(number) for number in classes.tolist()]
    table = write_table(scratch / "reviews.csv", {"text": TEXTS, "label": numbers})

    rows = predicted(SENTIMENT, table)
    names = transformers.AutoConfig.from_pretrained(SENTIMENT).id2label
    require([row["prediction"] for row in rows] == [names[int(n)] for n in numbers], "the labels differ")
    found = np.array([float(row["probability"]) for row in rows])
    error = require_close("probabilities", found, probabilities.numpy(), 1e-4)

    flags = ["--target", "label", "--context", CONTEXT, "--json"]
    scores = json.loads(run(GRAFT, "eval", f"hf://{SENTIMENT}", "--data", table, *flags))
    loss = torch.nn.functional.cross_entropy(logits, classes).item()
    require(scores["accuracy"] == 1 and abs(scores["loss"] - loss) < 1e-4, f"eval gives {scores}")
    return f"{len(rows)} texts, probabilities {error:.1e}"


def check_pairs(scratch: Path) -> str:
    firsts = [first for first in TEXTS for _ in TEXTS]
    seconds = TEXTS * len(TEXTS)
    table = write_table(scratch / "pairs.csv", {"query": firsts, "passage": seconds})
    rows = predicted(RANKER, table, "--text", "query", "--text", "passage")
    found = np.array([float(row["prediction"]) for row in rows])
    error = require_close("scores", found, reference(RANKER, firsts, seconds)[:, 0].numpy(), 1e-3)
    return f"{len(rows)} pairs, scores {error:.1e}"
