#!/usr/bin/env python3
"""Writes generated strings, with the ids that the `tokenizers` package gives them, for text_test to match.

make_cases.py path/to/tokenizer.json cases.json --count 5000
DELTATUNE_TEXT_CASES=cases.json build/bin/text_test --gtest_filter='*TokenizersPackage'
"""

import argparse
import json
import os
import random
import unicodedata
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

# Only characters of Unicode 3.2 are drawn from these ranges: the two sides follow different later versions.
SCRIPTS = [
    (0x00, 0x7F),  # ASCII and its controls
    (0x80, 0x24F),  # Latin
    (0x300, 0x36F),  # Combining marks
    (0x370, 0x52F),  # Greek, Cyrillic
    (0x590, 0x6FF),  # Hebrew, Arabic
    (0x900, 0xDFF),  # Indic
    (0xE00, 0xFFF),  # Thai, Lao, Tibetan
    (0x1100, 0x11FF),  # Hangul letters
    (0x1200, 0x18AF),  # Ethiopic to Mongolian
    (0x1E00, 0x1FFF),  # Precomposed Latin and Greek
    (0x2000, 0x27FF),  # Spaces, numerals, symbols
    (0x3000, 0x30FF),  # Kana
    (0x4E00, 0x9FFF),  # Han
    (0xAC00, 0xD7A3),  # Hangul syllables
    (0xF900, 0xFFFD),  # Compatibility forms
    (0x1D100, 0x1D7FF),  # Music, mathematics
]
EMOJI = [chr(point) for point in range(0x1F600, 0x1F650)] + ["\u200d", "\ufe0f", "\U0001f3fd"]
WORDS = ["the", "return", "self", "import", "None", "string", "function", "of", "2048", "3.14", "()", "=="]
CONTRACTIONS = ["'s", "'S", "'\u017f", "'t", "'RE", "'ve", "'m", "'Ll", "'d", "\u2019s", "'"]
SPACES = [
    " ",
    " ",
    "  ",
    "\n",
    "\r\n",
    "\t",
    "\v",
    "\f",
    "\x1c",
    "\x85",
    "\xa0",
    "\u180e",
    "\u2028",
    "\u3000",
]
TRAPS = ["e\u0301", "a\u0301\u0323", "\u212b", "\u1100\u1161\u11a8", "\uac00\u11a7", "\u0344", "\0", "\ufeff"]


def alphabets(added: list[str]) -> list[list[str]]:
    scripts = [
        [chr(point) for point in range(first, last + 1) if unicodedata.ucd_3_2_0.category(chr(point)) != "Cn"]
        for first, last in SCRIPTS
    ]
    markers = added + [token[:-1] for token in added] + ["<"]
    return scripts + [EMOJI, CONTRACTIONS, TRAPS, markers] + 4 * [WORDS] + 6 * [SPACES]


def generate(choices: list[list[str]], chance: random.Random) -> str:
    runs = (
        chance.choices(chance.choice(choices), k=chance.randint(1, 4)) for _ in range(chance.randint(1, 8))
    )
    return "".join(piece * chance.choice([1] * 9 + [5]) for run in runs for piece in run)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tokenizer", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--count", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    tokenizer: Any = Tokenizer.from_file(str(arguments.tokenizer))
    if hasattr(tokenizer, "compile"):  # From release 1.0 on.
        tokenizer = tokenizer.compile()
    added = [token["content"] for token in json.loads(arguments.tokenizer.read_bytes())["added_tokens"]]
    choices, chance = alphabets(added), random.Random(arguments.seed)
    texts = (generate(choices, chance) for _ in range(arguments.count))
    cases = [{"text": text, "ids": [int(token) for token in tokenizer.encode(text).ids]} for text in texts]
    lines = ",\n".join(json.dumps(case, separators=(",", ":")) for case in cases)
    location = json.dumps(os.path.relpath(arguments.tokenizer, arguments.out.parent))
    arguments.out.write_text(f'{{"tokenizer": {location}, "texts": [\n{lines}\n]}}\n')


if __name__ == "__main__":
    main()
