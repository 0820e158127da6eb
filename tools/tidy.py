"""Runs clang-tidy, skipping what has passed before with the very same inputs."""

import hashlib
import json
import os
import re
import subprocess
import tempfile
from collections import defaultdict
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

# Sources that are checked as one file.
Unit = list[Path]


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


def units_by_folder(sources: list[Path]) -> list[Unit]:
    """Joins sources as a unity build does. Most of clang-tidy's time goes into their common headers."""
    units: dict[str, Unit] = defaultdict(list)
    for source in sources:
        command = compile_commands().get(source)
        includes_itself = "<hwy/foreach_target.h>" in source.read_text()
        # What is left of the command has the folder, the program and the flags.
        kind = command.replace(source.name, "") if command and not includes_itself else str(source)
        units[kind].append(source)
    return sorted(units.values(), key=len, reverse=True)


def record_of(unit: Unit) -> Path:
    """Where a pass of this text, with these flags and checks, lists the files that it read."""
    commands = compile_commands()
    # A file that the build does not compile borrows its flags from a neighbour.
    command = commands.get(unit[0]) or "".join(commands.values())
    inputs = [*unit, ROOT / ".clang-tidy", Path(__file__), ENV / "bin" / "clang-tidy"]
    key = portable(f"{unit[0]} {command}") + "".join(digest(str(path)) for path in inputs)
    return PASSES / hashlib.sha256(key.encode()).hexdigest()


def passed_before(unit: Unit) -> bool:
    try:
        inputs = json.loads(record_of(unit).read_text())
    except (FileNotFoundError, json.JSONDecodeError):
        return False
    return all(digest(path) == recorded for path, recorded in inputs.items())


def prerequisites(make_rule: str) -> list[str]:
    words = re.findall(r"(?:\\.|[^\s\\])+", make_rule.partition(": ")[2])
    return [portable(str(BUILD / re.sub(r"\\(.)", r"\1", word))) for word in words]


def check(unit: Unit) -> bool:
    main, *others = unit
    with tempfile.TemporaryDirectory() as folder:
        rule = Path(folder) / "rule"
        flags = [*FLAGS, f"-Wp,-MD,{rule}", *(f"-include{source}" for source in others)]
        extras = [f"--extra-arg={flag}" for flag in flags]
        command = ["clang-tidy", "--quiet", "-p", str(BUILD), *extras, str(main)]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode != 0:
            print(result.stdout or result.stderr, end="", flush=True)
            return False
        inputs = {path: digest(path) for path in prerequisites(rule.read_text())}
    record_of(unit).write_text(json.dumps(inputs))
    return True


def passes(units: list[Unit]) -> bool:
    PASSES.mkdir(parents=True, exist_ok=True)
    changed = [unit for unit in units if not passed_before(unit)]
    print(f"clang-tidy: checking {sum(map(len, changed))} of {sum(map(len, units))} files", flush=True)
    with ThreadPoolExecutor(int(os.environ.get("GRAFT_JOBS") or os.cpu_count() or 1)) as pool:
        return all(list(pool.map(check, changed)))
