"""Checks that includes name real files, and go only one way. Run alone, it checks the named files."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# A part includes only itself and the parts before it.
PARTS = [
    "framework/base",
    "framework/ir",
    "framework/shape",
    "framework/runtime",
    "framework/cpu",
    "framework/compile",
    "framework/schedule",
    "framework/parallel",
    "framework/tensor",
    "framework/io",
    "ops",
    "optim",
    "models/layers",
    "models/families",
    "models/data",
    "models/train",
    "models/export",
    "graft.h",
    "cli",
    "examples",
    "bench",
    "tests",
]
# What is computed does not depend on the hardware.
BARRED = {"framework/compile": ["framework/runtime", "framework/cpu"]}
# These are written as users' programs are, with <graft/...>.
USERS_PROGRAMS = ["examples", "packaging"]
X86_HEADER = re.compile(r"xbyak/|cpuid\.h|\w*intrin\.h")
X86_FOLDER = "framework/cpu/x64"

INCLUDE = re.compile(r'\s*#\s*include\s*(?:<(?P<library>[^>]+)>|"(?P<own>[^"]+)")')


def part_of(path: Path) -> str | None:
    return next((part for part in PARTS if path.is_relative_to(part)), None)


def may_know_x86(source: Path) -> bool:
    return any(source.is_relative_to(folder) for folder in [X86_FOLDER, "tests"])


def fault_of_library_include(source: Path, header: str) -> str | None:
    if header.startswith("graft/"):
        return f"<{header}> is the public copy; name the file by its path from the root"
    if X86_HEADER.match(header) and not may_know_x86(source):
        return f"<{header}> is for x86, which only {X86_FOLDER} may know"
    return None


def fault_of_own_include(source: Path, part: str, header: str) -> str | None:
    other = part_of(Path(header))
    if other is None or not (ROOT / header).is_file():
        return f'"{header}" is no path from the root to a file of a part'
    if PARTS.index(other) > PARTS.index(part) or other in BARRED.get(part, []):
        return f"{part} may not include {other}"
    if Path(header).is_relative_to(X86_FOLDER) and not may_know_x86(source):
        return f'"{header}" is built only for x86; others reach it through framework/cpu/target.h'
    return None


def faults(source: Path) -> Iterator[str]:
    if source.parts[0] in USERS_PROGRAMS:
        return
    part = part_of(source)
    if part is None:
        yield f"{source}: belongs to none of the parts in tools/includes.py"
        return
    for number, line in enumerate((ROOT / source).read_text(encoding="utf-8").splitlines(), start=1):
        match = INCLUDE.match(line)
        if not match:
            continue
        if match["library"]:
            fault = fault_of_library_include(source, match["library"])
        else:
            fault = fault_of_own_include(source, part, match["own"])
        if fault:
            yield f"{source}:{number}: {fault}"


def passes(sources: list[Path]) -> bool:
    found = [fault for source in sources for fault in faults(source.relative_to(ROOT))]
    for fault in found:
        print(fault)
    return not found


if __name__ == "__main__":
    sys.exit(0 if passes([Path(name).resolve() for name in sys.argv[1:]]) else 1)
