"""The words of the full-text indexes, and of a query.

Chinese, Japanese and Thai put no space between words, so SQLite would take a sentence for one word.
Their letters are indexed one by one, and looked for in pairs.
"""

import re
from collections.abc import Iterator
from itertools import islice, pairwise

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # A change needs the indexes rebuilt.
_UNSPACED_LETTER = re.compile(f"[{_UNSPACED}]")
_WORD = re.compile(rf"(?P<run>[{_UNSPACED}]+)|[^\W{_UNSPACED}]+")
_MAX_WORDS = 20


def spaced(text: str | None) -> str:
    return _UNSPACED_LETTER.sub(r" \g<0> ", text or "")


def search_terms(query: str) -> list[str]:
    """Its words in quotes, so that one such as NOT or NEAR is not an operator."""
    return [f'"{spaced(word)}"' for word in islice(_words(query), _MAX_WORDS)]


def excerpt(text: str, query: str, lead: int) -> str:
    """The text from up to `lead` characters before the first of the query's words."""
    words = list(islice(_words(query), _MAX_WORDS))
    telling = [word for word in words if len(word) > 2 or not word.isascii()] or words
    found = re.search("|".join(telling), text, re.IGNORECASE)
    if not found or found.start() <= lead:
        return text
    start = found.start() - lead
    return f"…{text[max(text.find(' ', start, found.start()) + 1, start) :]}"


def _words(query: str) -> Iterator[str]:
    for word in _WORD.finditer(query):
        if word["run"]:
            letters = re.findall(r"\w", word["run"])  # The index leaves out Thai's marks too.
            yield from letters if len(letters) == 1 else map("".join, pairwise(letters))
        else:
            yield word[0]
