"""Tokenizers that the `tokenizers` package trains here: the pipelines of models whose files cannot be had
without an account, and every other component that Graft reads."""

import json
from collections.abc import Iterator
from typing import Any

from odd_texts import odd_texts
from tokenizers import Regex, Tokenizer, models, pre_tokenizers, trainers

Json = dict[str, Any]

LLAMA_3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN = LLAMA_3.replace("{1,3}", "")
TEKKEN = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
SPECIAL = ["<unk>", "<s>", "</s>"]
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}


def step(kind: str, **options: object) -> Json:
    return {"type": kind, **options}


def split(regex: str, behavior: str = "Isolated", invert: bool = False) -> Json:
    return step("Split", pattern={"Regex": regex}, behavior=behavior, invert=invert)


def metaspace(scheme: str, splits: bool) -> Json:
    return step("Metaspace", replacement="▁", prepend_scheme=scheme, split=splits)


def added(content: str, *flags: str) -> Json:
    names = ("special", "single_word", "lstrip", "rstrip", "normalized")
    return {"id": 0, "content": content, **{name: name in flags for name in names}}


def trained(model: Any, pre_tokenizer: Any, trainer: Any) -> Json:
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = pre_tokenizer
    tokenizer.train_from_iterator(odd_texts(3000, seed=1), trainer)
    result: Json = json.loads(tokenizer.to_str())["model"]
    return result


def trained_bpe(pre_tokenizer: Any, **options: object) -> Json:
    trainer = trainers.BpeTrainer(vocab_size=3000, show_progress=False, **options)
    return trained(models.BPE(), pre_tokenizer, trainer)


def file_of(
    model: Json, normalizers: list[Json], splitters: list[Json], decoders: list[Json], *more: Json
) -> str:
    start = {"SpecialToken": {"id": "<s>", "type_id": 0}}
    first, second = ({"Sequence": {"id": name, "type_id": kind}} for kind, name in enumerate("AB"))
    template = step(
        "TemplateProcessing",
        single=[start, first],
        pair=[start, first, start, second],
        special_tokens={"<s>": {"id": "<s>", "ids": [1], "tokens": ["<s>"]}},
    )
    contents = {
        "version": "1.0",
        "added_tokens": [*(added(token, "special") for token in SPECIAL), *more],
        "normalizer": step("Sequence", normalizers=normalizers),
        "pre_tokenizer": step("Sequence", pretokenizers=splitters),
        "model": model,
        "post_processor": step("Sequence", processors=[BYTE_LEVEL, template]),
        "decoder": step("Sequence", decoders=decoders) if decoders else None,
    }
    return str(Tokenizer.from_str(json.dumps(contents)).to_str())


def crossing_model() -> Json:
    """Byte-level BPE whose merges reach across every kind of boundary, so that a wrong split shows."""
    spell = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    return trained_bpe(spell, special_tokens=SPECIAL, initial_alphabet=spell.alphabet())


def byte_level_files() -> Iterator[tuple[str, str]]:
    model = crossing_model()

    def made(normalizers: list[Json], splitters: list[Json], *more: Json) -> str:
        return file_of(model, normalizers, [*splitters, BYTE_LEVEL], [BYTE_LEVEL], *more)

    whole_words = {**model, "ignore_merges": True, "merges": model["merges"][::2]}
    yield "Llama 3", file_of(whole_words, [], [split(LLAMA_3), BYTE_LEVEL], [BYTE_LEVEL])
    yield "Qwen", made([step("NFC")], [split(QWEN)], added("<think>"))
    yield "Tekken", made([], [split(TEKKEN)])
    gpt2 = {**BYTE_LEVEL, "add_prefix_space": True, "use_regex": True}
    yield "prefix space", file_of(model, [], [gpt2, step("Digits", individual_digits=False)], [BYTE_LEVEL])
    flagged = [
        added("<left>", "lstrip"),
        added("<right>", "rstrip", "special"),
        added("the", "single_word"),
        added("Café", "normalized"),
        added("<right>s"),
    ]
    yield "added tokens", made([step("NFKD"), step("Lowercase")], [step("Whitespace")], *flagged)
    strip = step("Strip", strip_left=True, strip_right=True)
    yield "strip", made([step("NFD"), step("StripAccents"), strip], [step("Punctuation")])
    squeeze = step("Replace", pattern={"Regex": " {2,}"}, content=" ")
    yield "replace", made([step("NFKC"), squeeze], [split(r"\d*")])
    for behavior in ("Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"):
        yield behavior, made([], [split(r"\s", behavior), split(r"\p{L}", behavior, invert=True)])


def fallback_files() -> Iterator[tuple[str, str]]:
    def fallback_bpe(pre_tokenizer: Any) -> Json:
        model = trained_bpe(pre_tokenizer, special_tokens=SPECIAL + BYTES, limit_alphabet=300)
        return {**model, "unk_token": "<unk>", "fuse_unk": True, "byte_fallback": True}

    show = pre_tokenizers.Metaspace(split=False)
    words = pre_tokenizers.Split(Regex("▁*[^▁\n]*"), "isolated")
    by_words = fallback_bpe(pre_tokenizers.Sequence([show, words]))
    by_hand = [step("Prepend", prepend="▁"), step("Replace", pattern={"String": " "}, content="▁")]
    decoders = [
        step("Replace", pattern={"String": "▁"}, content=" "),
        step("ByteFallback"),
        step("Fuse"),
        step("Strip", content=" ", start=1, stop=0),
    ]
    yield "Llama 2", file_of(by_words, by_hand, [], decoders, added("<pad>", "normalized"))
    yield "Mistral", file_of(by_words, [], [metaspace("first", splits=False)], decoders)
    yield "merges across words", file_of(fallback_bpe(show), by_hand, [], decoders)
    for fuses in (False, True):
        model = {**by_words, "byte_fallback": False, "fuse_unk": fuses}
        yield f"fuse_unk {fuses}", file_of(model, [], [metaspace("never", splits=True)], [])

    trainer = trainers.UnigramTrainer(
        vocab_size=1000, special_tokens=SPECIAL + BYTES, unk_token="<unk>", show_progress=False
    )
    tokenizer = Tokenizer(models.Unigram())
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    latin = ["".join(letter for letter in text if letter < "\u0250") for text in odd_texts(3000, seed=1)]
    tokenizer.train_from_iterator(latin, trainer)
    unigram = {**json.loads(tokenizer.to_str())["model"], "byte_fallback": True}
    first = metaspace("first", splits=True)
    yield "Unigram", file_of(unigram, [], [first], [step("ByteFallback"), first])


def unicode_files() -> Iterator[tuple[str, str]]:
    """One for each table of characters."""
    model = crossing_model()
    bert = step("BertNormalizer", clean_text=True, handle_chinese_chars=True, lowercase=True)
    normalizers = [bert, *(step(kind) for kind in ("NFC", "NFKD", "StripAccents"))]
    for normalizer in normalizers:
        yield normalizer["type"], file_of(model, [normalizer], [BYTE_LEVEL], [BYTE_LEVEL])
    # Each word gets a mark in front, so that every split shows in the ids.
    splitters = [step("BertPreTokenizer"), step("Whitespace"), step("Digits", individual_digits=True)]
    for splitter in (*splitters, split(LLAMA_3)):
        steps = [splitter, metaspace("always", splits=False), BYTE_LEVEL]
        yield splitter["type"], file_of(model, [], steps, [BYTE_LEVEL])
