"""LoRA fine-tuning of distilgpt2 in Graft and in PyTorch, on the same batches with the same settings."""

import dataclasses
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from programs import GRAFT, ROOT, prepare_gpt2, require

sys.path.append(str(ROOT / "bench"))
from peer_processes import TORCH_BUILDS, PeerScript, running  # noqa: E402
from rounds import medians, print_table, take_turns  # noqa: E402

LOSS_TOLERANCE = 0.05
TORCH_LORA = Path(__file__).with_name("torch_lora.py")
HEAT_ROUNDS = 2
HEAT_SECONDS = 1.0


@dataclasses.dataclass(frozen=True)
class Settings:
    """Each is also a flag of `graft train`."""

    lora: int = 8
    steps: int = 100
    batch: int = 4
    context: int = 64
    valid_fraction: float = 0.01
    lr: float = 1e-3
    beta2: float = 0.99
    weight_decay: float = 0.1
    clip: float = 1.0


SETTINGS = Settings()


@dataclasses.dataclass
class Result:
    """Time and memory are the whole process's, from loading the weights to the validation loss."""

    seconds: float
    peak_megabytes: float
    valid_loss: float = 0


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


def in_graft(model: Path, tokens: Path, out: Path) -> Result:
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in dataclasses.asdict(SETTINGS).items()]
    flags += ["--schedule=constant", "--no-shuffle"]
    result, _ = measure(GRAFT, "train", "--init", model, "--data", tokens, "--out", out, *flags)
    result.valid_loss = json.loads((out / "summary.json").read_text())["valid_loss"]
    return result


def in_pytorch(model: Path, tokens: Path, peer: str) -> Result:
    build, mode = peer.split()
    script = PeerScript(build, TORCH_LORA)
    result, printed = measure(*script.command(model, tokens, mode), variables=script.variables())
    result.valid_loss = float(printed)
    return result


def time_pytorch_steps(model: Path, tokens: Path) -> dict[str, float]:
    """Milliseconds for each build and mode. This also fills the cache of `torch.compile`."""
    scripts = [PeerScript(build, TORCH_LORA) for build in TORCH_BUILDS]
    with running(scripts, [model, tokens], HEAT_SECONDS) as peers:
        found = medians(take_turns("step", {}, HEAT_ROUNDS, peers))
    return {peer: figures["step_ms"] for peer, figures in found.items()}


def finalists(step_ms: dict[str, float]) -> list[str]:
    """The peer with the fastest step. If that one has to compile first, the fastest eager one as well."""
    ranking = sorted(step_ms, key=step_ms.__getitem__)
    fastest_eager = next(peer for peer in ranking if "eager" in peer)
    return [fastest_eager] if ranking[0] == fastest_eager else [ranking[0], fastest_eager]


def print_results(step_ms: dict[str, float], results: dict[str, Result]) -> None:
    rows = []
    for side in ["Graft", *step_ms]:
        step = f"{step_ms[side]:.0f} ms" if side in step_ms else ""
        whole_job = ["", "", ""]
        if result := results.get(side):
            whole_job = [
                f"{result.valid_loss:.3f}",
                f"{result.seconds:.1f} s",
                f"{result.peak_megabytes:.0f} MiB",
            ]
        rows.append([side, step, *whole_job])
    print_table(["", "One step", "Validation loss", "Time", "Peak memory"], rows)


def compare(text: Path, scratch: Path) -> bool:
    """Tells whether Graft matches the loss in less time and memory than PyTorch at its fastest."""
    model, tokens = prepare_gpt2(text, scratch)
    print(SETTINGS, flush=True)
    step_ms = time_pytorch_steps(model, tokens)
    graft = in_graft(model, tokens, scratch / "run")
    peers = {peer: in_pytorch(model, tokens, peer) for peer in finalists(step_ms)}
    print_results(step_ms, {"Graft": graft} | peers)

    fastest = min(peers, key=lambda peer: peers[peer].seconds)
    print(f"\nGraft is {peers[fastest].seconds / graft.seconds:.2f} times as fast as {fastest}.")
    goals = {
        f"loss within {LOSS_TOLERANCE}": all(
            abs(graft.valid_loss - peer.valid_loss) <= LOSS_TOLERANCE for peer in peers.values()
        ),
        "less time": graft.seconds < peers[fastest].seconds,
        "less memory": all(graft.peak_megabytes < peer.peak_megabytes for peer in peers.values()),
    }
    print("; ".join(f"{goal}: {'yes' if is_met else 'NO'}" for goal, is_met in goals.items()))
    return all(goals.values())
