"""A form that is sent twice, as by a double click, takes effect once and says so both times."""

import asyncio
import hashlib
from collections.abc import Mapping

from msgspec import Struct, field

_REMEMBERED = 256


class Submission(Struct):
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)  # A repeat waits for the first.
    done: tuple[str, str] | None = None  # What it said, and the page that it led to.


class Submissions:
    def __init__(self) -> None:
        self._recent: dict[bytes, Submission] = {}

    def of(self, path: str, form: Mapping[str, str]) -> Submission:
        """Equal forms are one submission if they come from one view of a page.

        The same button on a page that was loaded anew is a new decision.
        """
        if not form.get("view"):
            return Submission()
        key = hashlib.sha256(ascii((path, form)).encode()).digest()
        if key not in self._recent and len(self._recent) >= _REMEMBERED:
            del self._recent[next(iter(self._recent))]
        return self._recent.setdefault(key, Submission())
