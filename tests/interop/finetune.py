"""Tunes a chat model with LoRA in Graft and in PEFT, on the same records with the same settings."""

import dataclasses
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from programs import GRAFT, ROOT, require, run

sys.path.append(str(ROOT / "bench"))
from peer_processes import KEEP_FREED_MEMORY  # noqa: E402
from rounds import print_table  # noqa: E402

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TRAIN_RECORDS = 200
VALID_RECORDS = 100
RANK = 16
BATCH = 4
RATE = 1e-3
LOSS_TOLERANCE = 0.02
KILL_AFTER_STEP = 20


@dataclasses.dataclass
class Result:
    """Time and memory are the whole process's, from loading the weights to the validation loss."""

    seconds: float
    peak_megabytes: float
    valid_loss: float = 0
    valid_tokens: int = 0


def measure(*command: object, variables: dict[str, str] | None = None) -> tuple[Result, str]:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        words = [str(word) for word in command]
        process = subprocess.Popen(words, stdout=output, stderr=errors, env=variables)
        _, status, usage = os.wait4(process.pid, 0)
        result = Result(time.perf_counter() - start, usage.ru_maxrss / 1024)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        require(process.returncode == 0, f"{command[0]} failed:\n{errors.read()}")
        return result, output.read()


def model_folder() -> Path:
    """Another process fetches it, as a child's peak memory starts at its parent's."""
    files = ["*config.json", "special_tokens_map.json", "tokenizer.json", "model.safetensors"]
    fetch = f"hub.snapshot_download({MODEL!r}, allow_patterns={files})"
    return Path(run(sys.executable, "-c", f"import huggingface_hub as hub; print({fetch})").strip())


def first_records(source: Path, count: int, copy: Path) -> Path:
    copy.write_bytes(b"".join(source.read_bytes().splitlines(keepends=True)[:count]))
    return copy


def graft_command(folder: Path, train: Path, valid: Path) -> list[str]:
    data = ["--data", train, "--valid", valid, "--text", "question", "--response", "answer"]
    recipe = ["--lora", RANK, "--epochs", 1, "--batch", BATCH, "--lr", RATE]
    return [str(word) for word in [GRAFT, "train", "--init", folder, *data, *recipe]]


def in_graft(command: list[str], valid: Path, out: Path) -> Result:
    result, _ = measure(*command, "--out", out)
    result.valid_loss = json.loads((out / "summary.json").read_text())["valid_loss"]
    scores = json.loads(run(GRAFT, "eval", out / "last.ckpt", "--data", valid, "--json"))
    require(scores["loss"] == result.valid_loss, f"eval gives {scores['loss']}, and not {result.valid_loss}")
    result.valid_tokens = scores["samples"]
    return result


def in_peft(folder: Path, train: Path, valid: Path) -> Result:
    script = Path(__file__).with_name("peft_job.py")
    variables = {**os.environ, "GLIBC_TUNABLES": KEEP_FREED_MEMORY}
    result, printed = measure(sys.executable, script, folder, train, valid, variables=variables)
    scores = json.loads(printed)
    result.valid_loss, result.valid_tokens = scores["loss"], scores["samples"]
    return result


def kill_and_resume(command: list[str], out: Path) -> None:
    command = [*command, "--out", str(out), "--save-every", str(KILL_AFTER_STEP // 2), "--log-every", "1"]
    log = out / "metrics.jsonl"
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while not log.exists() or log.read_text().count("\n") <= KILL_AFTER_STEP:
            require(process.poll() is None, f"the run ended before step {KILL_AFTER_STEP + 1}")
            time.sleep(0.1)
        process.kill()
    run(*command, "--resume")


def adapter_bytes(out: Path) -> bytes:
    run(GRAFT, "export", out / "last.ckpt", "--to", out / "adapter", "--adapter")
    return (out / "adapter" / "adapter_model.safetensors").read_bytes()


def print_results(results: dict[str, Result]) -> None:
    rows = [
        [
            side,
            f"{r.valid_loss:.4f}",
            str(r.valid_tokens),
            f"{r.seconds:.1f} s",
            f"{r.peak_megabytes:.0f} MiB",
        ]
        for side, r in results.items()
    ]
    print_table(["", "Validation loss", "Its tokens", "Time", "Peak memory"], rows)


def compare(all_train: Path, all_valid: Path, scratch: Path) -> bool:
    """Whether Graft matches PEFT's loss in less time and memory. Records have "question" and "answer"."""
    folder = model_folder()
    train = first_records(all_train, TRAIN_RECORDS, scratch / "train.jsonl")
    valid = first_records(all_valid, VALID_RECORDS, scratch / "valid.jsonl")
    command = graft_command(folder, train, valid)
    graft = in_graft(command, valid, scratch / "whole")
    peer = in_peft(folder, train, valid)
    print_results({"Graft": graft, "transformers and PEFT": peer})
    print(f"\nGraft is {peer.seconds / graft.seconds:.2f} times as fast.", flush=True)

    kill_and_resume(command, scratch / "resumed")
    goals = {
        "the same tokens": graft.valid_tokens == peer.valid_tokens,
        f"loss within {LOSS_TOLERANCE}": abs(graft.valid_loss - peer.valid_loss) <= LOSS_TOLERANCE,
        "less time": graft.seconds < peer.seconds,
        "less memory": graft.peak_megabytes < peer.peak_megabytes,
        "the same bits when resumed": adapter_bytes(scratch / "whole") == adapter_bytes(scratch / "resumed"),
    }
    print("; ".join(f"{goal}: {'yes' if is_met else 'NO'}" for goal, is_met in goals.items()))
    return all(goals.values())
