"""Checks the named files, or the whole tree. Run it as `./run lint [FILE...]`."""

import subprocess
import sys
from pathlib import Path

import includes
import tidy

ROOT = Path(__file__).resolve().parent.parent
PEERS = ROOT / "bench" / "peers"  # Their code needs headers that only a benchmark fetches.


def project_files() -> list[Path]:
    listing = subprocess.check_output(["git", "ls-files", "-coz", "--exclude-standard"], cwd=ROOT, text=True)
    return [ROOT / name for name in sorted(listing.split("\0")) if (ROOT / name).is_file()]


def passes(command: list[str], files: list[Path]) -> bool:
    return not files or subprocess.run([*command, *files], cwd=ROOT).returncode == 0


def whole_tree_units(files: list[Path]) -> list[tidy.Unit]:
    """Headers are checked as part of the sources that include them."""
    return tidy.units_by_folder([path for path in files if path.suffix == ".cpp"])


def main() -> int:
    named = [Path(name).resolve() for name in sys.argv[1:]]
    for path in named:
        if not path.is_file() or not path.is_relative_to(ROOT):
            sys.exit(f"{path} is not a file of this project")
    files = named or project_files()
    cpp = [path for path in files if path.suffix in (".cpp", ".h")]
    python = [path for path in files if path.suffix == ".py"]
    own = [path for path in cpp if not path.is_relative_to(PEERS)]

    results = {
        "clang-format": passes(["clang-format", "--dry-run", "--Werror"], cpp),
        "includes": includes.passes(cpp),
        "ruff format": passes(["ruff", "format", "--quiet", "--diff"], python),
        "ruff check": passes(["ruff", "check", "--quiet"], python),
        "mypy": passes(["mypy", "--no-error-summary"], python),
        "clang-tidy": tidy.passes([[path] for path in own] if named else whole_tree_units(own)),
    }
    failed = [check for check, passed in results.items() if not passed]
    print(f"lint failed: {', '.join(failed)}" if failed else f"lint passed: {len(cpp) + len(python)} files")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
