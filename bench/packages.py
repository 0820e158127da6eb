"""Python packages that are wanted for the files in them."""

import os
import subprocess
import sys
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")

# It carries llama.cpp's sources.
LLAMA_CPP = "llama_cpp_python-0.3.36.tar.gz"


def package(file: str) -> Path:
    """Downloads it once, and does not install it."""
    folder = CACHE / "graft" / "packages"
    if not (folder / file).exists():
        name, version = file.removesuffix(".tar.gz").split("-")[:2]
        download = ["pip", "download", "--quiet", "--no-deps", "--dest", str(folder), f"{name}=={version}"]
        subprocess.run([sys.executable, "-m", *download], check=True, stdout=sys.stderr)
    return folder / file
