"""Times SmolLM2-135M's generation in Graft, llama.cpp and transformers, which take turns.

In each turn a side starts as a new process, loads the model from the cache, and prints a line when it has the
token that follows a short text. After two tokens to warm up, it writes TOKENS greedy tokens from position 0,
and then twice reads a prompt into an empty context. It prints those three times as JSON.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from graft_runs import GRAFT, PRECISIONS
from llama_cpp_build import generation_program
from packages import CACHE
from peer_processes import PEERS, TORCH_BUILDS, PeerScript
from rounds import Figures, Side, medians, milliseconds, positive_integer, print_table, take_turns

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT = "Once upon a time"
GGUF_TYPES = ["f16", "bf16", "q8_0"]


def take_turn(command: Sequence[object], variables: dict[str, str] | None = None) -> Figures:
    words = [str(word) for word in command]
    start = time.perf_counter()
    with subprocess.Popen(words, env=variables, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        process.stdout.readline()
        first_token_ms = 1e3 * (time.perf_counter() - start)
        report = process.stdout.read()
    if process.returncode != 0:
        sys.exit(f"{' '.join(words)} ended with code {process.returncode}")
    return json.loads(report) | {"first_token_ms": first_token_ms}


def cached_folder() -> Path:
    """Downloads the model, if the cache lacks it."""
    subprocess.run([GRAFT, "inspect", f"hf://{MODEL}"], check=True, stdout=subprocess.DEVNULL)
    home = Path(os.environ.get("HF_HOME") or CACHE / "huggingface")
    model = Path(os.environ.get("HF_HUB_CACHE") or home / "hub") / f"models--{MODEL.replace('/', '--')}"
    return model / "snapshots" / (model / "refs" / "main").read_text().strip()


def all_sides(arguments: argparse.Namespace, scratch: Path) -> dict[str, Side]:
    folder = cached_folder()
    task = [arguments.threads, TEXT, arguments.tokens, arguments.prompt_tokens]
    sides: dict[str, Side] = {}
    for precision in arguments.precisions:
        command = [GRAFT.with_name("graft_bench_generation"), folder, precision, *task]
        sides[f"Graft {precision}"] = partial(take_turn, command)

    llama_cpp = generation_program() if arguments.gguf_types else None
    for kind in arguments.gguf_types:
        file = scratch / f"{kind}.gguf"
        subprocess.run([GRAFT, "export", folder, "--to", file, "--type", kind], check=True, stdout=sys.stderr)
        for flash in arguments.flash_attention:
            command = [llama_cpp, file, flash, *task]
            sides[f"llama.cpp {kind}, flash attention {flash}"] = partial(take_turn, command)

    for build in arguments.builds:
        script = PeerScript(build, PEERS / "torch_generation.py")
        for precision in arguments.peer_precisions:
            command = script.command(folder, precision, *task)
            sides[f"transformers on {build}, {precision}"] = partial(take_turn, command, script.variables())
    os.sync()  # Or the files would be written to the disk while the first sides are timed.
    return sides


def row_of(side: str, figures: Figures) -> list[str]:
    times = [figures[name] for name in ("prompt_ms", "first_prompt_ms", "first_token_ms")]
    cells = [milliseconds(each) if math.isfinite(each) else "not run" for each in times]
    return [side, f"{1e3 / figures['step_ms']:.1f}", *cells]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run bench generation", description=__doc__)

    def add_choices(flag: str, choices: Sequence[str], meaning: str) -> None:
        parser.add_argument(flag, nargs="*", choices=choices, default=choices, help=meaning)

    add_choices("--precisions", PRECISIONS, "of Graft")
    add_choices("--gguf-types", GGUF_TYPES, "of llama.cpp's weights; give none to leave it out")
    add_choices("--flash-attention", ["on", "off"], "in llama.cpp")
    add_choices("--builds", TORCH_BUILDS, "of PyTorch; give none to leave transformers out")
    add_choices("--peer-precisions", ["f32", "bf16"], "of transformers")
    parser.add_argument("--rounds", type=positive_integer, default=3)
    parser.add_argument("--threads", type=positive_integer, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--tokens", type=positive_integer, default=128, help="to write")
    parser.add_argument("--prompt-tokens", type=positive_integer, default=512, help="to read")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        found = medians(take_turns("a token in", all_sides(arguments, Path(scratch)), arguments.rounds))
    prompt = f"Prompt of {arguments.prompt_tokens}, ms"
    header = ["Side", "Tokens a second", prompt, "The first time, ms", "Start to first token, ms"]
    print_table(header, [row_of(side, figures) for side, figures in found.items()])


if __name__ == "__main__":
    main()
