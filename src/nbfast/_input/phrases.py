"""The tests of whether a column of strings is text: by its length, or by what its words tell."""

import re
from collections.abc import Sequence
from itertools import chain

import numpy as np

from .._math.information import beats_chance, per_count
from ..core._types import Array
from .census import Census
from .columns import factorize
from .spelling import plain_spelling

_LEAST_IN_A_SENTENCE, _LEAST_IN_A_PHRASE, _LEAST_RECURRING = 5, 2, 0.8
_MOST_MEASURED = 1024
# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han, of which two characters count as a word.
_UNSPACED = "[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]"


def _some_values(census: Census) -> list[str]:
    """Return the plain spellings of a fair sample of the values, which is enough for a mean."""
    return [plain_spelling(census.values[i]) for i in census.hashes.argsort()[:_MOST_MEASURED]]


def are_sentences(census: Census) -> bool:
    """Return whether the distinct values have five words on average."""
    texts = _some_values(census)
    spaced, n_unspaced = re.subn(_UNSPACED, " ", " ".join(texts))
    return len(spaced.split()) + n_unspaced / 2 >= _LEAST_IN_A_SENTENCE * len(texts)


def _words_of(text: str) -> list[str]:
    """Return a phrase's words, but for those that have a digit."""
    return re.findall(r"(?<![^ |,;])[^ |,;\d]++(?![^ |,;])", text)


def are_phrases(census: Census) -> bool:
    """Return whether the values are made of a few words that recur, and that tell the classes."""
    texts = _some_values(census)
    if len(_words_of(" ".join(texts))) < _LEAST_IN_A_PHRASE * len(texts):
        return False
    phrases = factorize(list(map(plain_spelling, census.values)))
    words_by_phrase = [list(dict.fromkeys(_words_of(text))) for text in phrases.levels]
    word_ids = factorize(list(chain.from_iterable(words_by_phrase))).codes
    if np.mean(np.bincount(word_ids)[word_ids] > 1) < _LEAST_RECURRING:
        return False
    census = census._replace(value_ids=phrases.codes[census.value_ids]).summed()
    lengths = list(map(len, words_by_phrase))
    return _words_tell_labels(word_ids, lengths, census.value_ids, census.label_ids)


def _words_tell_labels(
    word_ids: Array, lengths: Sequence[int], phrase_ids: Array, label_ids: Array
) -> bool:
    """Return whether words predict the label of a phrase that is left out of their counts.

    The phrases' words stand end to end in `word_ids`. A phrase counts once for each of its labels,
    so that its copies cannot vouch for it. A word's evidence is that of a fern's cell.
    """
    sizes = np.array(lengths)[phrase_ids]
    examples = np.repeat(np.arange(len(sizes)), sizes)
    shifts = (np.cumsum(lengths)[phrase_ids] - sizes.cumsum())[examples]
    words, labels = word_ids[np.arange(len(examples)) + shifts], label_ids[examples]
    class_counts = np.bincount(label_ids).astype(np.float64)
    shares, factors = class_counts / class_counts.sum(), per_count(class_counts)
    cells = words.astype(np.int64) * len(shares) + labels
    _, places, counts = np.unique(cells, return_inverse=True, return_counts=True)
    counts = counts[places]
    evidence = np.log1p(counts * factors[labels])
    left_out = np.log1p((counts - 1) * factors[labels])
    mean_evidence = np.bincount(words, shares[labels] * evidence / counts)[words]
    mean_left_out = mean_evidence - shares[labels] * (evidence - left_out)
    leads = np.bincount(examples, left_out - mean_left_out).astype(np.float64)
    return beats_chance(leads.round(9))  # with one class, they are only rounding
