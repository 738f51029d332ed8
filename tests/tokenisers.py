"""The manual's rules for cutting a message, in plain Python; and what the kernel finds."""

import re
import unicodedata
from itertools import pairwise

import numpy as np

from nbfast._kernels.text import messages as text

HAN = re.compile(
    "[\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
    "\U0001aff0-\U0001b16f\U00020000-\U0003ffff]"
)
THAI = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\ua9e0-\ua9ff\uaa60-\uaa7f]")
IGNORABLE = re.compile(
    "[\u034f\u0640\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2065\u3164\ufe00-\ufe0f\uffa0"
    "\ufff0-\ufff8\U000e0000-\U000e0fff]"
)


def without_format(message):
    return "".join(c for c in message if unicodedata.category(c) != "Cf")


def lowered(message):
    """Format 2's spelling."""
    return without_format(unicodedata.normalize("NFKC", message).replace("\u0130", "i").lower())


def folded(message):
    parts = unicodedata.normalize("NFKD", message.replace("\u0130", "i"))
    kept = IGNORABLE.sub("", without_format(parts))
    one_case = kept.casefold().replace("\u0131", "i").replace("i\u0307", "i")
    return unicodedata.normalize("NFKC", one_case)


def sort_of(c):
    """w, h and t are letters: any, Han, Thai. m and n are marks: any, Thai. s is a symbol.

    r is a regional indicator.
    """
    if "\U0001f1e6" <= c <= "\U0001f1ff":
        return "r"
    if c.isalnum() or c == "_":
        return "h" if HAN.match(c) else "t" if THAI.match(c) else "w"
    if unicodedata.category(c)[0] == "M":
        return "n" if THAI.match(c) else "m"
    return " " if c.isspace() else "s" if unicodedata.category(c) == "So" else "."


def matches(pattern, message):
    """Where a pattern matches the characters' sorts: the sort that it begins with, and the text."""
    found = re.finditer(pattern, "".join(map(sort_of, message)))
    return [(match[0][0], message[match.start() : match.end()]) for match in found]


def words(clean, flag="rr"):
    tokens = []
    for sort, run in matches(f"[wt][wtm]+|h[hm]*|s|{flag}|r", clean):
        han = [c for c in run if sort_of(c) == "h"]
        tokens += [run] if sort != "h" else [a + b for a, b in pairwise(han)] or han
    return tokens


def ngrams(clean, flag="rr"):
    tokens = [run for _, run in matches(f"[wm][wmn]*|({flag}|[^ ])[mn]*", clean)]
    padded = f" {' '.join(clean.split())} "
    neighbours = [f"{a} {b}" for a, b in pairwise(["", *tokens, ""]) if tokens]
    return [tokens, neighbours, [padded[i : i + 4] for i in range(len(padded) - 3)]]


def expected(message):
    return {
        text.WORDS_OF_FORMAT_1: [re.findall(r"\b\w\w+\b", message.lower())],
        text.WORDS_OF_FORMAT_2: [words(lowered(message), "r")],
        text.NGRAMS_OF_FORMAT_2: ngrams(lowered(message), "r"),
        text.WORDS: [words(folded(message))],
        text.NGRAMS: ngrams(folded(message)),
    }


def found(message, rule):
    return found_in([message], rule, None)


def found_in(cells, rule, skip):
    known = tuple(
        text.Vocabulary() for _ in range(3 if rule in (text.NGRAMS, text.NGRAMS_OF_FORMAT_2) else 1)
    )
    families, _ = text.encode(cells, np.zeros(1, np.intp), rule, known, True, skip)
    return [[keys[i] for i in x[1].tolist()] for keys, x in zip(known, families, strict=True)]


def check_bytes(data):
    """Bytes that are read in place, as Arrow's are, give what their string gives, or an error."""
    memory = np.frombuffer(b"." + data, np.uint8).copy()  # with nothing after them
    spans = np.array([[memory.ctypes.data + 1, len(data)]], np.intp)
    cells = text.Utf8Strings(memory, spans, UnicodeError)
    for rule in (text.WORDS_OF_FORMAT_1, text.WORDS, text.NGRAMS):
        try:
            items = found_in(cells, rule, None)
        except UnicodeError:
            assert data.decode(errors="replace").encode() != data
        else:
            assert items == found(data.decode(), rule)
