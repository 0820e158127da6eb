"""Runs clang-tidy, skipping each file that has passed before with the very same inputs."""

import hashlib
import json
import os
import re
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build-lint"
ENV = (ROOT / ".env").resolve()
PASSES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "graft" / "lint"

# The build's flags are GCC's. It finds the environment's libraries and omp.h by itself; Clang has to be told.
FLAGS = [
    f"-isystem{ENV}/include",
    *(f"-idirafter{folder}" for folder in ENV.glob("lib/gcc/*/*/include")),
    "-Wno-everything",
]


def portable(text: str) -> str:
    """Without the checkout's location, so that all checkouts share their passes."""
    return text.replace(str(ENV), "{env}").replace(f"{ROOT}/", "{root}/")


@cache
def digest(portable_path: str) -> str:
    path = Path(portable_path.replace("{env}", str(ENV)).replace("{root}", str(ROOT)))
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""


@cache
def compile_commands() -> dict[Path, str]:
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    return {Path(entry["file"]): entry["command"] for entry in entries}


def record_of(source: Path) -> Path:
    """Where a pass of this text, with these flags and checks, lists the files that it read."""
    commands = compile_commands()
    # A file that the build does not compile borrows its flags from a neighbour.
    command = commands.get(source) or "".join(commands.values())
    inputs = [source, ROOT / ".clang-tidy", Path(__file__), ENV / "bin" / "clang-tidy"]
    key = portable(f"{source} {command}") + "".join(digest(str(path)) for path in inputs)
    return PASSES / hashlib.sha256(key.encode()).hexdigest()


def passed_before(source: Path) -> bool:
    try:
        inputs = json.loads(record_of(source).read_text())
    except (FileNotFoundError, json.JSONDecodeError):
        return False
    return all(digest(path) == recorded for path, recorded in inputs.items())


def prerequisites(make_rule: str) -> list[str]:
    words = re.findall(r"(?:\\.|[^\s\\])+", make_rule.partition(": ")[2])
    return [portable(str(BUILD / re.sub(r"\\(.)", r"\1", word))) for word in words]


def check(source: Path) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        rule = Path(folder) / "rule"
        flags = [f"--extra-arg={flag}" for flag in [*FLAGS, f"-Wp,-MD,{rule}"]]
        command = ["clang-tidy", "--quiet", "-p", str(BUILD), *flags, str(source)]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode != 0:
            print(result.stdout or result.stderr, end="", flush=True)
            return False
        inputs = {path: digest(path) for path in prerequisites(rule.read_text())}
    record_of(source).write_text(json.dumps(inputs))
    return True


def passes(sources: list[Path]) -> bool:
    PASSES.mkdir(parents=True, exist_ok=True)
    changed = [source for source in sources if not passed_before(source)]
    print(f"clang-tidy: checking {len(changed)} of {len(sources)} files", flush=True)
    with ThreadPoolExecutor(int(os.environ.get("GRAFT_JOBS") or os.cpu_count() or 1)) as pool:
        return all(list(pool.map(check, changed)))
