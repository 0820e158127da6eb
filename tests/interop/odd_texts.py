"""Seeded texts that are hard on tokenizers."""

import random
import unicodedata
from collections.abc import Sequence

SURROGATES = range(0xD800, 0xE000)
CODE_POINTS = [code for code in range(0x110000) if code not in SURROGATES]

BLOCKS = {
    "ASCII and controls": (0x0, 0x7F),
    "Latin": (0x80, 0x24F),
    "combining marks": (0x300, 0x36F),
    "Greek": (0x370, 0x3FF),
    "Cyrillic": (0x400, 0x4FF),
    "Hebrew": (0x590, 0x5FF),
    "Arabic": (0x600, 0x6FF),
    "Devanagari": (0x900, 0x97F),
    "other Indic scripts": (0x980, 0xDFF),
    "Thai and Lao": (0xE00, 0xEFF),
    "Tibetan": (0xF00, 0xFFF),
    "Hangul jamo": (0x1100, 0x11FF),
    "more marks": (0x1AB0, 0x1AFF),
    "Vietnamese and old Greek": (0x1DC0, 0x1FFF),
    "spaces and punctuation": (0x2000, 0x206F),
    "symbols and numbers": (0x2070, 0x27BF),
    "kana": (0x3000, 0x33FF),
    "Chinese": (0x4E00, 0x9FFF),
    "Hangul": (0xAC00, 0xD7A3),
    "ligatures and full width": (0xF900, 0xFFFF),
    "rare scripts": (0x10000, 0x11FFF),
    "mathematical letters": (0x1D400, 0x1D7FF),
    "flags": (0x1F1E6, 0x1F1FF),
    "emoji": (0x1F300, 0x1FAFF),
    "anything": (0xE000, 0x10FFFF),
}
SPACES = "      \n\n\t\r\x0b\x0c\x1c\x85\xa0\u2003\u2028\u200b\u3000\ufeff▁"
WORDS = [
    *("the", "The", "QUICK", "unaffable", "tokenization", "café", "İstanbul", "ΟΔΟΣ", "straße", "do not"),
    *("'s", "'S", "'t", "'re", "'LL", "'ve", "'\u017f", "'", "n't", "--", "...", "?!", ".", ",", "##", "a/b"),
    *("\r\n", "\n\n", "<", "|>", "<0x41>", "가\u11a7", "\u1100\u1161\u11a8", "क्षि", "ｶﾞ", "1\ufe0f\u20e3"),
    *("👍🏽", "👩\u200d👩\u200d👧", "\u0600 ", "a" * 101),
]


def fragment(dice: random.Random, extra_words: Sequence[str]) -> str:
    kind = dice.random()
    if kind < 0.25:
        return dice.choice(extra_words if extra_words and dice.random() < 0.5 else WORDS)
    if kind < 0.40:
        return " "
    if kind < 0.52:
        return "".join(dice.choices(SPACES, k=dice.randint(1, 5)))
    if kind < 0.60:
        return str(dice.randrange(10 ** dice.randint(1, 8)))
    first, last = dice.choice(list(BLOCKS.values()))
    letters = "".join(chr(dice.randint(first, last)) for _ in range(dice.randint(1, 6)))
    return unicodedata.normalize("NFD", letters) if dice.random() < 0.2 else letters


def odd_texts(count: int, seed: int, extra_words: Sequence[str] = ()) -> list[str]:
    dice = random.Random(seed)
    return ["".join(fragment(dice, extra_words) for _ in range(dice.randint(0, 10))) for _ in range(count)]


def every_character() -> list[str]:
    """Each code point, where it has room to act on its neighbours. Few of the unassigned ones can."""

    def is_worth_trying(code: int) -> bool:
        return code < 0x20000 or 0xE0000 <= code < 0xE1000 or code % 16 in (0, 15)

    samples = [f"a{chr(code)}\u0334b " for code in CODE_POINTS if is_worth_trying(code)]
    return ["".join(samples[start : start + 16]) for start in range(0, len(samples), 16)]
