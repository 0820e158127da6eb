"""`graft eval` reports on classes as scikit-learn does, and the run's picture holds its confusion matrix."""

import csv
import json
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from programs import GRAFT, require, require_close, run
from sklearn.metrics import f1_score, precision_recall_fscore_support

ROUNDING = 1e-12
ODD_NAMES = ["R&D <b>", "日本語", 'say "hi"']


def write_clusters(path: Path, labels: list[str], generator: np.random.Generator) -> None:
    """Rows around a centre for each label. The clusters overlap, so that a model makes mistakes."""
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["a", "b", "c", "label"])
        for label in labels:
            centre = np.random.default_rng(list(label.encode())).normal(size=3)
            table.writerow([*(centre + 0.5 * generator.normal(size=3)), label])


def compare_report(model: Path, data: list[object], truth: list[str]) -> Counter[tuple[str, str]]:
    """Gives the confusion matrix of what `graft predict` writes."""
    rows = csv.DictReader(run(GRAFT, "predict", model, *data).splitlines())
    predicted = [row["prediction"] for row in rows]
    report = json.loads(run(GRAFT, "eval", model, *data, "--json"))

    names = [scores["class"] for scores in report["classes"]]
    require(sorted(names) == sorted({*truth, *predicted}), "the report lists other classes")
    wanted = precision_recall_fscore_support(truth, predicted, labels=names, average=None, zero_division=0)
    for key, column in zip(["precision", "recall", "f1", "count"], wanted, strict=True):
        require_close(key, np.array([scores[key] for scores in report["classes"]]), column, ROUNDING)
    macro_f1 = f1_score(truth, predicted, average="macro", zero_division=0)
    require_close("macro F1", np.array([report["macro_f1"]]), np.array([macro_f1]), ROUNDING)

    matrix = Counter(zip(truth, predicted, strict=True))
    mistakes = sorted((count for (a, b), count in matrix.items() if a != b), reverse=True)
    require([pair["count"] for pair in report["confused"]] == mistakes[:10], "other pairs are more confused")
    for pair in report["confused"]:
        require(matrix[pair["class"], pair["predicted"]] == pair["count"], f"{pair} is miscounted")
    return matrix


def check_table(classes: int, scratch: Path) -> None:
    generator = np.random.default_rng(classes)
    names = [*ODD_NAMES, *(f"class {number}" for number in range(len(ODD_NAMES), classes))]
    train, valid, out = scratch / "train.csv", scratch / "valid.csv", scratch / f"run{classes}"
    write_clusters(train, names * 20, generator)
    truth = [str(name) for name in generator.choice(names[:-1], size=500)]  # The last class never occurs.
    write_clusters(valid, truth, generator)
    data = ["--data", train, "--valid", valid, "--target", "label"]
    run(GRAFT, "train", *data, "--hidden", 16, "--epochs", 10, "--out", out)
    matrix = compare_report(out / "best.ckpt", ["--data", valid], truth)

    drawn = {title.text for title in ElementTree.parse(out / "confusion.svg").iterfind(".//{*}title")}
    wanted = {f"{a} → {b}: {count} of {truth.count(a)}" for (a, b), count in matrix.items()}
    require(drawn == wanted, f"the picture differs in {drawn ^ wanted}")


def check_arrays(classes: int, scratch: Path) -> None:
    np.save(scratch / "x.npy", np.random.default_rng(0).normal(size=(classes, 4)).astype(np.float32))
    np.save(scratch / "y.npy", np.arange(classes, dtype=np.int32))
    data: list[object] = ["--data", scratch / "x.npy"]
    labels = ["--labels", scratch / "y.npy"]
    run(GRAFT, "train", *data, *labels, "--hidden", 4, "--steps", 3, "--out", scratch / "arrays")
    compare_report(
        scratch / "arrays" / "best.ckpt", [*data, *labels], [str(label) for label in range(classes)]
    )


def check_reports(scratch: Path) -> str:
    check_table(3, scratch)
    check_table(77, scratch)
    check_arrays(20_000, scratch)
    return "3, 77 and 20,000 classes"
