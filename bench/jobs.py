"""Times whole fine-tuning jobs in Graft and in PyTorch, from the start of the process to its final figure.

DATA holds banking77/{train,test}.csv, gsm8k/{train,test}.jsonl and flowers/{train,valid}/.
docs/performance.md says where they come from.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from peer_processes import PEERS, ROOT, TORCH_BUILDS, PeerScript
from rounds import print_table

sys.path.append(str(PEERS))
from workloads import JOBS  # noqa: E402

GRAFT = ROOT / "build" / "graft"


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


@dataclass
class Result:
    seconds: float
    peak_megabytes: float
    figure: float = 0


def measure(command: Sequence[object], variables: dict[str, str] | None = None) -> tuple[Result, str]:
    """Also gives what the command printed."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        words = [str(word) for word in command]
        process = subprocess.Popen(words, stdout=output, stderr=errors, env=variables)
        _, status, usage = os.wait4(process.pid, 0)
        result = Result(time.perf_counter() - start, usage.ru_maxrss / 1024)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode != 0:
            sys.exit(f"{command[0]} failed:\n{errors.read()}")
        return result, output.read()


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


def in_graft(name: str, train: Path, valid: Path, out: Path) -> Result:
    job, setup = JOBS[name], SETUPS[name]
    model = f"hf://{job.model}"
    measure([GRAFT, "inspect", model])  # Neither side's time includes the download.
    data = ["--data", train, "--valid", valid, *setup.flags.split()]
    recipe = ["--epochs", job.epochs, "--batch", job.batch, "--lr", job.rate]
    result, _ = measure([GRAFT, "train", "--init", model, *data, *recipe, "--out", out])
    result.figure = json.loads((out / "summary.json").read_text())[f"valid_{setup.figure}"]
    return result


def in_pytorch(name: str, build: str, train: Path, valid: Path) -> Result:
    script = PeerScript(build, PEERS / "torch_jobs.py")
    result, printed = measure(script.command(name, train, valid), script.variables())
    result.figure = float(printed.splitlines()[-1])
    return result


def race(name: str, data: Path, builds: list[str], scratch: Path) -> list[list[str]]:
    setup = SETUPS[name]
    train, valid = sources(setup, data, scratch)
    results = {"Graft": in_graft(name, train, valid, scratch / "run")}
    for build in [build for build in setup.builds if build in builds] or setup.builds:
        results[f"PyTorch on {build}"] = in_pytorch(name, build, train, valid)
    return [
        [
            name,
            side,
            f"{setup.figure} {result.figure:.3f}",
            f"{result.seconds:.0f}",
            f"{result.seconds / results['Graft'].seconds:.2f}",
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
    arguments = parser.parse_args()
    rows = []
    for name in arguments.jobs:
        with tempfile.TemporaryDirectory() as scratch:
            rows += race(name, arguments.data, arguments.builds, Path(scratch))
    print_table(["Job", "Side", "Ends with", "Seconds", "Times Graft's", "Peak MB"], rows)


if __name__ == "__main__":
    main()
