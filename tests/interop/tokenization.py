"""Graft's tokenizer against the `tokenizers` package: the same ids, the same decoded text, and the speed."""

import itertools
import os
import struct
import time
from array import array
from collections.abc import Iterator, Sequence
from pathlib import Path

import made_tokenizers
from huggingface_hub import hf_hub_download
from odd_texts import every_character, odd_texts
from programs import GRAFT_SIDE, ROOT, require, run
from tokenizers import Tokenizer
from tokenizers.models import Unigram

PUBLISHED = {
    "SmolLM2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "GPT-2": "openai-community/gpt2",
    "RoBERTa": "FacebookAI/roberta-base",
    "BERT cased": "google-bert/bert-base-cased",
    "BERT uncased": "google-bert/bert-base-uncased",
    "XLM-R": "FacebookAI/xlm-roberta-base",
}
GENERATED = 100_000
DETAILS = (
    "chat",
    "marked",
    "plain",
    "pair",
    "type ids",
    "text without special tokens",
    "text of reversed ids",
)


def published_files() -> Iterator[tuple[str, Path]]:
    for name, repository in PUBLISHED.items():
        yield name, Path(hf_hub_download(repository, "tokenizer.json"))


def write_records(path: Path, texts: Sequence[str]) -> Path:
    encoded = (text.encode() for text in texts)
    path.write_bytes(b"".join(struct.pack("=I", len(record)) + record for record in encoded))
    return path


def graft_records(command: str, file: Path, texts: Sequence[str], scratch: Path) -> Iterator[bytes]:
    run(GRAFT_SIDE, "tokenizer", command, file, write_records(scratch / "texts", texts), scratch / "records")
    with open(scratch / "records", "rb") as records:
        while length := records.read(4):
            yield records.read(*struct.unpack("=I", length))


def packed(value: str | Sequence[int]) -> bytes:
    return value.encode() if isinstance(value, str) else array("i", value).tobytes()


def require_same(what: str, text: str, found: bytes, wanted: str | Sequence[int]) -> None:
    if found != packed(wanted):
        shown = found.decode() if isinstance(wanted, str) else array("i", found).tolist()
        require(False, f"{what} of {text!a:.300} is {shown!a:.300}, not {wanted!a:.300}")


def compare_ids(name: str, file: Path, texts: Sequence[str], scratch: Path) -> int:
    """Gives the number of ids."""
    oracle = Tokenizer.from_file(str(file))
    oracle.encode_special_tokens = True
    if isinstance(oracle.model, Unigram):  # See `compare_details`.
        for token in oracle.get_added_tokens_decoder().values():
            texts = [text.replace(token.content, " ".join(token.content)) for text in texts]
    found = graft_records("ids", file, texts, scratch)
    count = 0
    for start in range(0, len(texts), 1000):
        batch = texts[start : start + 1000]
        all_ids = [encoding.ids for encoding in oracle.encode_batch_fast(batch)]
        decoded = oracle.decode_batch(all_ids, skip_special_tokens=False)
        for text, ids, back in zip(batch, all_ids, decoded, strict=True):
            require_same(f"{name}: the ids", text, next(found), ids)
            require_same(f"{name}: the decoded text", text, next(found), back)
            count += len(ids)
    return count


def compare_details(name: str, file: Path, scratch: Path) -> None:
    """Texts that spell added tokens: as chats, as a user's text and in pairs."""
    chat_oracle, text_oracle, offset_oracle = (Tokenizer.from_file(str(file)) for _ in range(3))
    text_oracle.encode_special_tokens = True
    offset_oracle.post_processor = None  # RoBERTa's takes the spaces out of the offsets.
    added = chat_oracle.get_added_tokens_decoder()
    spelt = {token.content: id for id, token in added.items() if token.special and len(token.content) > 1}
    forbidden = {id for content, id in spelt.items() if "unk" not in content.lower()}
    texts = odd_texts(2000, seed=2, extra_words=[token.content for token in added.values()][:20])
    prose = [("An unaffable tokenization, in 1234 words " * 2)[:length].strip() for length in range(3, 80)]

    records = graft_records("details", file, texts + prose, scratch)
    for text in texts + prose:
        found = dict(zip(DETAILS, itertools.islice(records, len(DETAILS)), strict=True))
        chat = chat_oracle.encode(text, add_special_tokens=False).ids
        wanted = {
            "chat": chat,
            "text without special tokens": chat_oracle.decode(chat),
            "text of reversed ids": chat_oracle.decode(chat[::-1], skip_special_tokens=False),
        }
        require(forbidden.isdisjoint(array("i", found["plain"])), f"{name}: {text!a} gives a special token")
        # The package's Unigram finds special tokens even when told not to. Graft then differs on purpose.
        if not (isinstance(text_oracle.model, Unigram) and any(token in text for token in spelt)):
            plain = text_oracle.encode(text, add_special_tokens=False)
            pair = text_oracle.encode("the first", text)
            wanted |= {"plain": plain.ids, "pair": pair.ids, "type ids": pair.type_ids}
        if text in prose and name in PUBLISHED:
            begin, end = len(text) // 3, len(text) * 2 // 3
            offsets = offset_oracle.encode(text).offsets
            wanted["marked"] = [int(first < end and last > begin) for first, last in offsets]
        for what, value in wanted.items():
            require_same(f"{name}: the {what}", text, found[what], value)


def read_texts(files: Sequence[Path]) -> list[str]:
    """By default, the manual."""
    return [file.read_bytes().decode() for file in files or sorted((ROOT / "docs").glob("*.md"))]


def check_published(files: Sequence[Path], scratch: Path) -> str:
    whole = read_texts(files)
    generated = odd_texts(GENERATED, seed=0)
    lines = [line for text in whole for line in text.splitlines()]
    texts = [*whole, *lines, *generated, "".join(generated[:20_000]), *every_character()]
    count = 0
    for name, file in published_files():
        count += compare_ids(name, file, texts, scratch)
        compare_details(name, file, scratch)
    return f"{len(PUBLISHED)} tokenizers, {len(texts):,} texts each, {count:,} equal ids in all"


def check_made(scratch: Path) -> str:
    generated = odd_texts(10_000, seed=3)
    texts = [*generated, "".join(generated), "".join(read_texts([]))]
    files = [*made_tokenizers.byte_level_files(), *made_tokenizers.fallback_files()]
    for name, contents in files:
        (scratch / "tokenizer.json").write_bytes(contents.encode())
        compare_ids(name, scratch / "tokenizer.json", texts, scratch)
        compare_details(name, scratch / "tokenizer.json", scratch)
    return f"{len(files)} pipelines, {len(texts):,} texts each"


def check_unicode(scratch: Path) -> str:
    texts = every_character()
    files = list(made_tokenizers.unicode_files())
    for name, contents in files:
        (scratch / "tokenizer.json").write_bytes(contents.encode())
        compare_ids(name, scratch / "tokenizer.json", texts, scratch)
    return f"{len(files)} components agree on each character"


def time_both(file: Path, texts: Sequence[str], threads: int, scratch: Path) -> list[float]:
    """Seconds for Graft and then the package to load, and for each to encode. Both start with no cache."""
    ours = run(
        GRAFT_SIDE, "tokenizer", "time", file, write_records(scratch / "texts", texts), threads
    ).split()
    start = time.perf_counter()
    oracle = Tokenizer.from_file(str(file))
    ready = time.perf_counter()
    encodings = oracle.encode_batch_fast(texts)
    done = time.perf_counter()
    require(int(ours[2]) == sum(map(len, encodings)), f"{file}: the numbers of ids differ")
    return [float(ours[0]), ready - start, float(ours[1]), done - ready]


def race(text_file: Path, threads: int, scratch: Path) -> bool:
    """Prints the best of five alternating rounds. True if Graft is always at least twice as fast."""
    os.environ["RAYON_NUM_THREADS"] = str(threads)
    os.environ["TOKENIZERS_PARALLELISM"] = str(threads > 1).lower()
    [text] = read_texts([text_file])
    short_texts = 10_000
    length = min(len(text) // short_texts, 200)
    require(length > 0, f"{text_file} has fewer than {short_texts} characters")
    jobs = {
        "one text": [text],
        "10,000 texts": [text[i * length : (i + 1) * length] for i in range(short_texts)],
    }

    print(f"Milliseconds on {threads} threads, for {len(text):,} characters or texts of {length}")
    print(f"{'':28}{'Graft':>8}{'package':>9}{'ratio':>7}")
    ratios = []
    for name, file in published_files():
        for job, texts in jobs.items():
            rounds = [time_both(file, texts, threads, scratch) for _ in range(5)]
            our_load, their_load, ours, theirs = (1000 * min(times) for times in zip(*rounds, strict=True))
            print(f"{name:14}{job:14}{ours:8.1f}{theirs:9.1f}{theirs / ours:7.1f}", flush=True)
            ratios.append(theirs / ours)
        print(f"{name:14}{'loading':14}{our_load:8.1f}{their_load:9.1f}{their_load / our_load:7.1f}")
    return min(ratios) >= 2
