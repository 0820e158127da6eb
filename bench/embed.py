"""Times `graft embed` in each precision, from the start of the process to its end, and compares the vectors.

TABLE is a .csv file with a column `text`.
"""

import argparse
import array
import math
import operator
import os
import statistics
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from graft_runs import GRAFT, PRECISIONS, measure
from rounds import Figures, medians, positive_integer, print_table, take_turns

MODEL = "hf://sentence-transformers/all-MiniLM-L6-v2"
WIDTH = 384
OFFLINE = {**os.environ, "HF_HUB_OFFLINE": "1"}

Vector = Sequence[float]


def embed(table: Path, precision: str, to: Path) -> Figures:
    data = ["--data", table, "--text", "text"]
    result, _ = measure([GRAFT, "embed", MODEL, *data, "--precision", precision, "--to", to], OFFLINE)
    return {"step_ms": 1e3 * result.seconds, "peak_mb": result.peak_megabytes}


def rows_in(npy: Path) -> list[Vector]:
    contents = npy.read_bytes()
    header_end = 10 + int.from_bytes(contents[8:10], "little")  # The magic, the version, and then its length.
    numbers = array.array("f", contents[header_end:])
    return [numbers[first : first + WIDTH] for first in range(0, len(numbers), WIDTH)]


def cosine(one: Vector, other: Vector) -> float:
    return sum(map(operator.mul, one, other)) / math.hypot(*one) / math.hypot(*other)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run bench embed", description=__doc__)
    parser.add_argument("table", type=Path, metavar="TABLE")
    parser.add_argument("--precisions", nargs="+", choices=PRECISIONS, default=PRECISIONS, help="beside f32")
    parser.add_argument("--rounds", type=positive_integer, default=3)
    arguments = parser.parse_args()

    measure([GRAFT, "inspect", MODEL])  # No time includes the download.
    with tempfile.TemporaryDirectory() as scratch:
        files = {name: Path(scratch) / f"{name}.npy" for name in ["f32", *arguments.precisions]}
        sides = {name: partial(embed, arguments.table, name, file) for name, file in files.items()}
        found = medians(take_turns("embed", sides, arguments.rounds))
        vectors = {name: rows_in(file) for name, file in files.items()}

    rows = []
    for name, figures in found.items():
        cosines = list(map(cosine, vectors[name], vectors["f32"]))
        speed = [f"{figures['step_ms'] / 1e3:.1f}", f"**{found['f32']['step_ms'] / figures['step_ms']:.2f}**"]
        closeness = [f"{statistics.mean(cosines):.4f}", f"{min(cosines):.4f}"]
        rows.append([name, *speed, *closeness, f"{figures['peak_mb']:.0f}"])
    print_table(["Precision", "Seconds", "Times as fast", "Mean cosine", "Least cosine", "Peak MB"], rows)


if __name__ == "__main__":
    main()
