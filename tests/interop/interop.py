"""Checks Graft's files and numbers against other programs. Run it as `./run interop`."""

import argparse
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import chat_templates
import class_reports
import embed_race
import embeddings
import encoders
import generation
import gpt2
import hub_cache
import image_models
import images
import llama
import llama_cpp
import onnx_runtime
import peft_folders
import photos
import precisions
import ready_models
import state_dicts
import text_classifiers
import tokenization
from programs import Mismatch

Check = Callable[[Path], str]


def all_checks(texts: list[Path]) -> dict[str, Check]:
    return {
        "operators": partial(onnx_runtime.check_cases, "operators", onnx_runtime.absolute_error),
        "hard": partial(onnx_runtime.check_cases, "hard", onnx_runtime.relative_error),
        "indices": onnx_runtime.check_wrong_indices,
        "state_dict": state_dicts.check_round_trip,
        **{kind: partial(ready_models.check_image_model, kind) for kind in ("mlp", "cnn", "resnet20")},
        **{kind: partial(ready_models.check_language_model, kind) for kind in ("lstm", "gru", "gpt")},
        "tokenizers": partial(tokenization.check_published, texts),
        "pipelines": tokenization.check_made,
        "unicode": tokenization.check_unicode,
        "text_labels": text_classifiers.check_labels,
        "text_pairs": text_classifiers.check_pairs,
        "chats": chat_templates.check_published,
        "chat_ids": chat_templates.check_ids,
        "jinja": chat_templates.check_small_templates,
        "gguf": llama_cpp.check_architectures,
        "gguf_ids": llama_cpp.check_tokenizers,
        "gguf_chat": llama_cpp.check_smollm2,
        "gguf_gpt2": llama_cpp.check_gpt2,
        "vision": image_models.check_published,
        "vision_tiny": image_models.check_small_models,
        "vision_step": image_models.check_gradients,
        "vision_new": image_models.check_tuned,
        "vision_peft": image_models.check_adapters,
        "photo_steps": photos.check_pixels,
        "photos": photos.check_predictions,
        "photo_tuned": photos.check_tuned,
        "table": ready_models.check_table_model,
        "rows": ready_models.check_rows_model,
        "classes": class_reports.check_reports,
        "decoding": images.check_decoding,
        "resizing": images.check_resizing,
        "image_times": images.check_times,
        "llama": llama.check_small_models,
        "shards": llama.check_files,
        "folders": llama.check_exports,
        "smollm2": llama.check_smollm2,
        "precisions": partial(precisions.check_gradients, texts),
        "embed": embeddings.check_rows,
        "match": partial(embeddings.check_step, embeddings.DISTINCT),
        "repeats": partial(embeddings.check_step, embeddings.REPEATED),
        "recall": embeddings.check_recall,
        "generation": generation.check_greedy_text,
        "hub": hub_cache.check_both_ways,
        **{name: partial(encoders.check_published, model) for name, model in encoders.PUBLISHED.items()},
        "encoders": encoders.check_small_models,
        "modules": encoders.check_sentence_modules,
        "enc_grads": encoders.check_gradients,
        "enc_tuned": encoders.check_tuned,
        "enc_peft": encoders.check_peft_adapters,
        "variants": gpt2.check_variants,
        "distilgpt2": gpt2.check_pretrained,
        "peft": peft_folders.check_peft_adapters,
        "adapters": peft_folders.check_graft_adapters,
        "lora": partial(gpt2.check_tuned, ["--lora", "8"], r"\.c_\w+\.weight"),
        "freeze": partial(gpt2.check_tuned, ["--freeze", "*.w?e.*", "--freeze", "*.attn.*"], r"\.(ln_|mlp)"),
        "full": partial(gpt2.check_tuned, [], "."),
    }


def passes(name: str, check: Check) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        try:
            print(f"{name:12}ok      {check(Path(scratch))}", flush=True)
        except Mismatch as fault:
            print(f"{name:12}FAILED  {fault}", flush=True)
            return False
    return True


def main() -> bool:
    parser = argparse.ArgumentParser(prog="./run interop", description=__doc__)
    parser.add_argument(
        "checks", nargs="*", metavar="CHECK", help="by default all; docs/interop.md lists them"
    )
    parser.add_argument(
        "--texts", type=Path, nargs="+", default=[], metavar="FILE", help="for `tokenizers` and `precisions`"
    )
    parser.add_argument("--tokenize", type=Path, metavar="TEXT", help="race the tokenizers package instead")
    parser.add_argument(
        "--embed", type=Path, metavar="CSV", help="race on the embeddings of its column `text` instead"
    )
    parser.add_argument("--threads", type=int, default=2, help="for --tokenize and --embed")
    arguments = parser.parse_args()
    if arguments.embed:
        with tempfile.TemporaryDirectory() as scratch:
            return embed_race.race(arguments.embed, arguments.threads, Path(scratch))
    if arguments.tokenize:
        with tempfile.TemporaryDirectory() as scratch:
            return tokenization.race(arguments.tokenize, arguments.threads, Path(scratch))
    checks = all_checks(arguments.texts)
    if unknown := set(arguments.checks) - set(checks):
        parser.error(f"there is no check {', '.join(unknown)}; choose from {', '.join(checks)}")
    return all([passes(name, checks[name]) for name in arguments.checks or checks])


if __name__ == "__main__":
    try:
        sys.exit(0 if main() else 1)
    except Mismatch as fault:
        sys.exit(str(fault))
