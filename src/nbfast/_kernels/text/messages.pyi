from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ..._support.typing import Array, Floats

WORDS_OF_FORMAT_1: int
WORDS_OF_FORMAT_2: int
NGRAMS_OF_FORMAT_2: int
WORDS: int
NGRAMS: int
LONGEST_MESSAGE: int

def fold(text: str) -> str: ...

class Vocabulary:
    def __init__(self, tokens: Iterable[str] = ...) -> None: ...
    def __len__(self) -> int: ...
    def __getitem__(self, number: int) -> str: ...
    def __iter__(self) -> Iterator[str]: ...
    def adopt(self, other: Vocabulary, count: int) -> Array: ...
    def find(self, other: Vocabulary) -> Array: ...
    def select(self, numbers: Array) -> Vocabulary: ...

def encode(
    messages: Iterable[Any],
    rule: int,
    vocabularies: tuple[Vocabulary, ...],
    grow: bool,
    skip: Callable[[Any], None],
) -> tuple[list[tuple[Array, Array, Floats | None]], bool]: ...

class MessageScorer:
    rule: int
    vocabularies: tuple[Vocabulary, ...]
    tables: tuple[Any, ...]
    offsets: Floats
    n_classes: int
    def __init__(
        self,
        rule: int,
        vocabularies: tuple[Vocabulary, ...],
        tables: tuple[Any, ...],
        offsets: Floats,
    ) -> None: ...
    def score(self, messages: Iterable[Any], skip: Callable[[Any], None], out: Floats) -> None: ...
    def score_one(self, message: Any) -> bytes | None: ...
