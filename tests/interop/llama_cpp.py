"""Exported GGUF files in llama.cpp, against transformers and tokenizers."""

import json
import subprocess
import sys
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import made_tokenizers as made
import numpy as np
import torch
import transformers
from huggingface_hub import snapshot_download
from llama import GREEDY_TOKENS, SIZES, SMALL_MODELS, SMOLLM2, loaded, logits_of, random_model, tuned
from odd_texts import odd_texts
from programs import GRAFT, ROOT, Array, require, require_close, run
from tokenizers import Tokenizer, models, pre_tokenizers

PROGRAMS = Path(sys.executable).parent
# By default, llama.cpp keeps its keys and values in f16.
IN_F32 = ["--cache-type-k", "f32", "--cache-type-v", "f32", "--flash-attn", "off"]
QUICKLY = ["--ctx-size", "256", "--threads", "1", "--no-warmup"]
TOLERANCE = 1e-3
# In nats: how far the distribution of the next token may move in each type.
MOST_DIVERGENCE = {"f16": 1e-4, "bf16": 1e-3, "q8_0": 2e-2}
PROMPT = "The quick brown fox jumps over 13 lazy dogs"
QUESTION = "Why is the sky blue?"

MORE_MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "wide window": ("mistral", {"sliding_window": 128, "head_dim": 12}),
    "qwen2 linear": ("qwen2", SMALL_MODELS["linear"][1]),
    "qwen3 linear": ("qwen3", SMALL_MODELS["linear"][1] | {"head_dim": 4}),
}


def export(model: Path, file: Path, kind: str = "f32", *flags: object) -> Path:
    run(GRAFT, "export", model, "--to", file, "--type", kind, *flags)
    return file


def their_ids(file: Path, text: str) -> list[int]:
    prompt = file.with_suffix(".txt")
    prompt.write_bytes(text.encode())
    listed = run(
        PROGRAMS / "llama-tokenize", "-m", file, "-f", prompt, "--ids", "--no-escape", "--log-disable"
    )
    return list(json.loads(listed))


def their_logits(file: Path, prompt: str) -> tuple[Array, Array]:
    """The prompt's ids [1, length], and the logits that follow the last."""
    saving = ["--save-logits", "--logits-output-dir", file.parent]
    run(PROGRAMS / "llama-debug", "-m", file, "-p", prompt, *saving, *IN_F32, *QUICKLY)
    ids = np.fromfile(file.parent / f"llamacpp-{file.stem}-tokens.bin", np.int32)
    return ids[None], np.fromfile(file.parent / f"llamacpp-{file.stem}.bin", np.float32)


def their_answer(file: Path, prompt: str, *flags: str) -> str:
    greedy = ["--temp", "0", "-n", GREEDY_TOKENS, "--no-display-prompt"]
    printed = run(PROGRAMS / "llama-completion", "-m", file, "-p", prompt, *greedy, *QUICKLY, *flags)
    return printed.strip().removesuffix("[end of text]").strip()


def greedy_answer(model: Any, tokenizer: Any, prompt: list[int]) -> str:
    ids = torch.tensor([prompt])
    answer = model.generate(
        ids, attention_mask=torch.ones_like(ids), max_new_tokens=GREEDY_TOKENS, do_sample=False
    )
    return str(tokenizer.decode(answer[0, len(prompt) :], skip_special_tokens=True)).strip()


def compare_logits(what: str, file: Path, model: Any, prompt: str = PROMPT) -> float:
    ids, logits = their_logits(file, prompt)
    return require_close(what, logits, logits_of(model, ids)[0, -1], TOLERANCE)


def compare_ids(what: str, file: Path, tokenizer: Tokenizer, text: str) -> int:
    found, wanted = their_ids(file, text), tokenizer.encode(text).ids
    at = next((i for i, (a, b) in enumerate(zip(found, wanted, strict=False)) if a != b), len(wanted))
    near = [[tokenizer.id_to_token(i) for i in ids[max(at - 3, 0) : at + 5]] for ids in (found, wanted)]
    require(found == wanted, f"{what}: at token {at}, llama.cpp has {near[0]}, not {near[1]}")
    return len(wanted)


def hard_text(added_tokens: list[str]) -> str:
    """In NFC, and of characters that are old enough to be in both programs' tables of Unicode."""
    odd = "".join(odd_texts(2000, seed=2, extra_words=added_tokens))
    # llama.cpp does not take the long s for a case of "s", nor a zero byte for a token.
    plain = odd.replace("\u017f", "").replace("\0", "")
    old = "".join(c for c in plain if unicodedata.ucd_3_2_0.category(c) != "Cn" or c in "👍🏽👩👧")
    return unicodedata.normalize("NFC", (ROOT / "LICENSE").read_text().strip() + old)


def byte_tokenizer() -> str:
    """Each byte is a token, so a short prompt has many positions."""
    tokens = [*made.SPECIAL, *sorted(pre_tokenizers.ByteLevel.alphabet())]
    tokenizer = Tokenizer(models.BPE({token: i for i, token in enumerate(tokens)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.add_special_tokens(made.SPECIAL)
    return str(tokenizer.to_str())


def saved(model: Any, tokenizer: str, folder: Path) -> Path:
    model.save_pretrained(folder)
    (folder / "tokenizer.json").write_text(tokenizer)
    return folder


def require_refusal(what: str, folder: Path, word: str) -> None:
    file = folder / "refused.gguf"
    result = subprocess.run([GRAFT, "export", folder, "--to", file], capture_output=True, text=True)
    require(result.returncode == 1 and word in result.stderr and not file.exists(), f"{what} is not refused")


def check_architectures(scratch: Path) -> str:
    """Small random models with more outputs than tokens, one of them after LoRA."""
    tokenizer, vocabulary = byte_tokenizer(), {"vocab_size": 264}
    file = scratch / "model.gguf"
    errors = []
    for name, (model_type, keys) in (SMALL_MODELS | MORE_MODELS).items():
        folder = saved(random_model(model_type, keys | vocabulary), tokenizer, scratch / name)
        if 0 < (keys.get("sliding_window") or 0) < SIZES["max_position_embeddings"]:
            require_refusal(name, folder, "sliding_window")
        else:
            errors.append(compare_logits(name, export(folder, file), loaded(folder)))

    windowed = scratch / "mistral window"
    errors.append(
        compare_logits("one window", export(windowed, file, "f32", "--context", 5), loaded(windowed), "Hello")
    )

    x = np.random.default_rng(0).integers(256, size=(2, 24))
    checkpoint = tuned(scratch / "biases", ["--lora", "4", "--lr", "0.01"], x, scratch)
    export(checkpoint, file)
    run(GRAFT, "export", checkpoint, "--to", f"{scratch}/tuned/")
    errors.append(compare_logits("after LoRA", file, loaded(scratch / "tuned")))

    gpt_errors = []
    for is_tied in (True, False):
        sizes = {"n_positions": 256, "n_embd": 32, "n_layer": 2, "n_head": 4, "eos_token_id": 2}
        model = transformers.GPT2LMHeadModel(
            transformers.GPT2Config(**sizes, **vocabulary, tie_word_embeddings=is_tied)
        )
        for parameter in model.parameters():
            parameter.data.normal_(0, 0.25)
        export(saved(model, tokenizer, scratch / f"gpt2 {is_tied}"), file)
        gpt_errors.append(compare_logits("gpt2", file, model.eval()))
    return f"{len(errors)} Llama models, logits {max(errors):.1e}; GPT-2 {max(gpt_errors):.1e}"


def small_tokenizers() -> Iterator[tuple[str, str]]:
    """One for each way to tokenize that is exported."""
    files = dict(made.byte_level_files()) | dict(made.fallback_files())
    whole_words, merging = json.loads(files["Llama 3"])["model"], json.loads(files["Qwen"])["model"]
    gpt2 = made.BYTE_LEVEL | {"use_regex": True}
    for name, model, splitters in [
        ("gpt-2", merging, [gpt2]),
        ("smollm", merging, [made.step("Digits", individual_digits=True), gpt2]),
        ("smaug-bpe", merging, [made.split(made.LLAMA_3), made.BYTE_LEVEL]),
        ("tekken", whole_words, [made.split(made.TEKKEN), made.BYTE_LEVEL]),
    ]:
        yield name, made.file_of(model, [], splitters, [made.BYTE_LEVEL])
    for name in ("Llama 3", "Qwen", "Llama 2", "merges across words", "Mistral"):
        yield name, files[name]


def check_tokenizers(scratch: Path) -> str:
    """Each on the texts for which the export gives no note."""
    file = scratch / "model.gguf"
    text = hard_text(["<s>", "</s>", "<think>"])
    counts = []
    for name, contents in small_tokenizers():
        tokenizer = Tokenizer.from_str(contents)
        model = random_model("llama", {"vocab_size": tokenizer.get_vocab_size() + 3})
        export(saved(model, contents, scratch / name), file)
        fitting = {"tekken": "".join(c for c in text if c.isascii()), "Mistral": hard_text([])}
        counts.append(compare_ids(name, file, tokenizer, fitting.get(name, text)))

    # With a chat template, Mistral's tokenizer is exact after special tokens instead.
    (scratch / "Mistral" / "chat_template.jinja").write_text("<s>{{ messages[0].content }}")
    tokenizer = Tokenizer.from_file(str(scratch / "Mistral" / "tokenizer.json"))
    counts.append(compare_ids("Mistral's chats", export(scratch / "Mistral", file), tokenizer, "<s>" + text))
    return f"{len(counts)} tokenizers, {sum(counts)} equal ids"


def divergence(logits: Array, wanted: Array) -> float:
    log_p, log_q = (torch.from_numpy(x).double().log_softmax(-1) for x in (wanted, logits))
    return float((log_p.exp() * (log_p - log_q)).sum())


def published(name: str) -> Path:
    return Path(
        snapshot_download(
            name, allow_patterns=["config.json", "*_config.json", "*token*.json", "model.safetensors"]
        )
    )


def check_smollm2(scratch: Path) -> str:
    """llama.cpp applies the chat template itself."""
    folder = published(SMOLLM2)
    tokenizer, model = transformers.AutoTokenizer.from_pretrained(folder), loaded(folder)
    file = export(folder, scratch / "f32.gguf")
    text = hard_text(["<|im_start|>", "<|im_end|>"])
    count = compare_ids("SmolLM2", file, Tokenizer.from_file(str(folder / "tokenizer.json")), text)
    error = compare_logits("SmolLM2", file, model)
    for question in (QUESTION, "What is the capital of France?"):  # The second answer ends by itself.
        chat = tokenizer.apply_chat_template(
            [{"role": "user", "content": question}], add_generation_prompt=True
        )
        wanted = greedy_answer(model, tokenizer, chat["input_ids"])
        found = their_answer(file, question, "--jinja", "--single-turn", *IN_F32)
        require(found == wanted, f"llama.cpp answers {found!r}, not {wanted!r}")

    figures = []
    for kind, most in MOST_DIVERGENCE.items():
        ids, logits = their_logits(export(folder, scratch / f"{kind}.gguf", kind), PROMPT)
        moved = divergence(logits, logits_of(model, ids)[0, -1])
        require(moved <= most, f"{kind}: the divergence is {moved:.2g}, more than {most:g}")
        figures.append(f"{kind} {moved:.1e}")

    run(PROGRAMS / "llama-quantize", file, scratch / "theirs.gguf", "q8_0", 1)
    ours, theirs = (tensor_hashes(scratch / name) for name in ("q8_0.gguf", "theirs.gguf"))
    require(ours and ours == theirs, "q8_0 differs from that of llama-quantize")
    return f"{count} equal ids, equal greedy answers, logits {error:.1e}; divergence: {', '.join(figures)}"


def tensor_hashes(file: Path) -> dict[str, str]:
    lines = run(PROGRAMS / "llama-gguf-hash", "--xxh64", file).splitlines()
    return {line.rpartition(":")[2]: line.split()[1] for line in lines if ".gguf:" in line}


def check_gpt2(scratch: Path) -> str:
    folder = published("distilbert/distilgpt2")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder).eval()
    file = export(folder, scratch / "gpt2.gguf")
    text = hard_text(["<|endoftext|>"])
    count = compare_ids("distilgpt2", file, Tokenizer.from_file(str(folder / "tokenizer.json")), text)
    found, wanted = (
        their_answer(file, PROMPT, *IN_F32),
        greedy_answer(model, tokenizer, tokenizer(PROMPT).input_ids),
    )
    require(found == wanted, f"llama.cpp continues with {found!r}, not {wanted!r}")
    return f"{count} equal ids, {GREEDY_TOKENS} equal greedy tokens"
