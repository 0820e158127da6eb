"""Graft and huggingface_hub each use the cache that the other has filled."""

import os
import subprocess
import sys
from pathlib import Path

from huggingface_hub import scan_cache_dir, snapshot_download
from programs import GRAFT, require

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LOAD = f"""
import transformers
transformers.AutoModelForCausalLM.from_pretrained({MODEL!r})
assert transformers.AutoTokenizer.from_pretrained({MODEL!r}).chat_template
"""


def run_with_cache(cache: Path, *command: object, offline: bool = False) -> str:
    """Gives what it wrote to standard error."""
    variables = os.environ | {"HF_HUB_CACHE": str(cache), "HF_HUB_OFFLINE": str(int(offline))}
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True, env=variables)
    require(result.returncode == 0, f"{' '.join(words)} failed:\n{result.stderr}")
    return result.stderr


def blobs_of(cache: Path) -> dict[str, int]:
    """A blob that is fetched again has another inode."""
    return {blob.name: blob.stat().st_ino for blob in cache.glob("*/blobs/*")}


def check_both_ways(scratch: Path) -> str:
    ours, theirs = scratch / "ours", scratch / "theirs"
    inspect = [GRAFT, "inspect", f"hf://{MODEL}"]

    run_with_cache(ours, *inspect)
    fetched = blobs_of(ours)
    scan = scan_cache_dir(ours)
    require(not scan.warnings, f"huggingface_hub finds faults in the cache: {scan.warnings}")
    run_with_cache(ours, sys.executable, "-c", LOAD, offline=True)
    files = [file.name for file in ours.glob("*/snapshots/*/*")]
    snapshot_download(MODEL, cache_dir=ours, allow_patterns=files)
    require(blobs_of(ours) == fetched, "huggingface_hub fetched again what Graft had fetched")

    snapshot_download(MODEL, cache_dir=theirs, allow_patterns=files)
    require(blobs_of(theirs).keys() == fetched.keys(), "the two clients name their blobs differently")
    for offline in (True, False):
        said = run_with_cache(theirs, *inspect, offline=offline)
        require(said == "", f"with a full cache, Graft said: {said}")
    return f"{len(files)} files, {scan.size_on_disk_str}"
