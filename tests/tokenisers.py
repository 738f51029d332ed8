"""The manual's rules for cutting a message, in plain Python; and what the kernel finds."""

import re
import unicodedata
from itertools import pairwise

from nbfast._kernels import text

HAN = re.compile(
    "[\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
    "\U0001aff0-\U0001b16f\U00020000-\U0003ffff]"
)
THAI = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\ua9e0-\ua9ff\uaa60-\uaa7f]")


def normalised(message):
    lower = unicodedata.normalize("NFKC", message).replace("\u0130", "i").lower()
    return "".join(c for c in lower if unicodedata.category(c) != "Cf")


def sort_of(c):
    """w, h and t are letters: any, Han, Thai. m and n are marks: any, Thai. s is a symbol."""
    if c.isalnum() or c == "_":
        return "h" if HAN.match(c) else "t" if THAI.match(c) else "w"
    if unicodedata.category(c)[0] == "M":
        return "n" if THAI.match(c) else "m"
    return " " if c.isspace() else "s" if unicodedata.category(c) == "So" else "."


def matches(pattern, message):
    """Where a pattern matches the characters' sorts: the sort that it begins with, and the text."""
    found = re.finditer(pattern, "".join(map(sort_of, message)))
    return [(match[0][0], message[match.start() : match.end()]) for match in found]


def words(message):
    tokens = []
    for sort, run in matches("[wt][wtm]+|h[hm]*|s", normalised(message)):
        han = [c for c in run if sort_of(c) == "h"]
        tokens += [run] if sort != "h" else [a + b for a, b in pairwise(han)] or han
    return tokens


def ngrams(message):
    clean = normalised(message)
    tokens = [run for _, run in matches("[wm][wmn]*|[^ ][mn]*", clean)]
    padded = f" {' '.join(clean.split())} "
    neighbours = [f"{a} {b}" for a, b in pairwise(["", *tokens, ""]) if tokens]
    return [tokens, neighbours, [padded[i : i + 4] for i in range(len(padded) - 3)]]


def expected(message):
    return {
        text.WORDS_OF_FORMAT_1: [re.findall(r"\b\w\w+\b", message.lower())],
        text.WORDS_OF_ANY_SCRIPT: [words(message)],
        text.NGRAMS: ngrams(message),
    }


def found(message, rule):
    known = tuple(text.Vocabulary() for _ in range(3 if rule == text.NGRAMS else 1))
    families, _ = text.encode([message], rule, known, True, None)
    return [[keys[i] for i in x[1].tolist()] for keys, x in zip(known, families, strict=True)]
