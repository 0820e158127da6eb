"""Times whole fine-tuning jobs in Graft and in PyTorch, from the start of the process to its final figure.

DATA holds banking77/{train,test}.csv, gsm8k/{train,test}.jsonl and flowers/{train,valid}/.
docs/performance.md says where they come from.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from graft_runs import GRAFT, PRECISIONS, Result, measure
from peer_processes import PEERS, TORCH_BUILDS, PeerScript
from rounds import print_table

sys.path.append(str(PEERS))
from workloads import F32_MODES, JOB_MODES, JOBS  # noqa: E402


@dataclass(frozen=True)
class Setup:
    train: str
    valid: str
    flags: str
    figure: str
    builds: Sequence[str] = TORCH_BUILDS
    first_lines: tuple[int, int] | None = None  # Of the two files, if the job takes only some.


SETUPS = {
    "intents": Setup(
        "banking77/train.csv", "banking77/test.csv", "--text text --target category", figure="accuracy"
    ),
    "maths": Setup(
        "gsm8k/train.jsonl",
        "gsm8k/test.jsonl",
        "--text question --response answer --lora 16",
        figure="loss",
        first_lines=(200, 100),
    ),
    # Only this build has timm. Convolutions run in oneDNN in both.
    "flowers": Setup("flowers/train", "flowers/valid", "", figure="accuracy", builds=["openblas"]),
}


def sources(setup: Setup, data: Path, scratch: Path) -> list[Path]:
    paths = [data / setup.train, data / setup.valid]
    for path in paths:
        if not path.exists():
            sys.exit(f"{path} does not exist")
    if not setup.first_lines:
        return paths
    for path, count in zip(paths, setup.first_lines, strict=True):
        (scratch / path.name).write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:count]))
    return [scratch / path.name for path in paths]


def in_graft(name: str, precision: str, seed: int, train: Path, valid: Path, out: Path) -> Result:
    job, setup = JOBS[name], SETUPS[name]
    model = f"hf://{job.model}"
    measure([GRAFT, "inspect", model])  # Neither side's time includes the download.
    data = ["--data", train, "--valid", valid, *setup.flags.split()]
    recipe = ["--epochs", job.epochs, "--batch", job.batch, "--lr", job.rate]
    run = ["--precision", precision, "--seed", seed, "--out", out]
    result, _ = measure([GRAFT, "train", "--init", model, *data, *recipe, *run])
    figure = json.loads((out / "summary.json").read_text())[f"valid_{setup.figure}"]
    result.figure = f"{figure:.3f}"
    if precision != "f32" and setup.figure == "loss":
        # The run's own figure has the rounding of its validation in it.
        _, printed = measure([GRAFT, "eval", out / "last.ckpt", "--data", valid, "--json"])
        result.figure += f", and {json.loads(printed)['loss']:.3f} in f32"
    return result


def worth_running(build: str, modes: list[str]) -> list[str]:
    script = PeerScript(build, PEERS / "torch_modes.py")
    return measure(script.command(*modes), script.variables())[1].split()


def in_pytorch(name: str, build: str, mode: str, train: Path, valid: Path) -> Result:
    script = PeerScript(build, PEERS / "torch_jobs.py")
    result, printed = measure(script.command(name, mode, train, valid), script.variables())
    result.figure = f"{float(printed.splitlines()[-1]):.3f}"
    return result


def race(name: str, arguments: argparse.Namespace, scratch: Path) -> list[list[str]]:
    setup = SETUPS[name]
    train, valid = sources(setup, arguments.data, scratch)
    results = {
        f"Graft, {precision}": in_graft(name, precision, arguments.seed, train, valid, scratch / precision)
        for precision in dict.fromkeys(arguments.precision)
    }
    for build in [build for build in setup.builds if build in arguments.builds] or setup.builds:
        for mode in worth_running(build, arguments.modes):
            results[f"PyTorch, {build} {mode}"] = in_pytorch(name, build, mode, train, valid)
    first = next(iter(results.values()))
    return [
        [
            name,
            side,
            f"{setup.figure} {result.figure}",
            f"{result.seconds:.0f}",
            f"{result.seconds / first.seconds:.2f}",
            f"{result.peak_megabytes:.0f}",
        ]
        for side, result in results.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run bench jobs", description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--jobs", nargs="+", choices=SETUPS, default=list(SETUPS))
    parser.add_argument(
        "--builds",
        nargs="+",
        choices=TORCH_BUILDS,
        default=TORCH_BUILDS,
        help="of PyTorch, where a job can choose",
    )
    parser.add_argument("--precision", nargs="+", choices=PRECISIONS, default=["f32"], help="of Graft")
    parser.add_argument(
        "--modes",
        nargs="*",
        choices=JOB_MODES,
        help="of PyTorch; by default those in f32, and all if Graft's is narrow; give none for Graft alone",
    )
    parser.add_argument("--seed", type=int, default=0, help="of Graft")
    arguments = parser.parse_args()
    if arguments.modes is None:
        arguments.modes = [mode for mode in JOB_MODES if mode in F32_MODES or arguments.precision != ["f32"]]
    rows = []
    for name in arguments.jobs:
        with tempfile.TemporaryDirectory() as scratch:
            rows += race(name, arguments, Path(scratch))
    print_table(["Job", "Side", "Ends with", "Seconds", "Times the first's", "Peak MB"], rows)


if __name__ == "__main__":
    main()
