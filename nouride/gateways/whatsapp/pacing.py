"""How long to send nothing after a failure. Meta asks for four times as long after each. No I/O."""

import time
from typing import NamedTuple

EVERYONE = ""
_GROWTH = 4
_LONGEST_SECONDS = 900
_FORGOTTEN_SECONDS = 300  # A failure this long after a pause has ended starts afresh.


class _Pause(NamedTuple):
    seconds: float = 0
    until: float = 0


class Pacing:
    def __init__(self) -> None:
        self._pauses: dict[str, _Pause] = {}

    def left(self, person: str) -> float:
        until = max(self._pauses.get(whom, _Pause()).until for whom in (person, EVERYONE))
        return max(until - time.monotonic(), 0)

    def slow_down(self, whom: str, at_least: float) -> None:
        now, pauses = time.monotonic(), self._pauses.items()
        self._pauses = {key: old for key, old in pauses if now < old.until + _FORGOTTEN_SECONDS}
        last = self._pauses.get(whom, _Pause())
        # One that fails during a pause was sent before it, so it says nothing new.
        if now >= last.until or at_least > last.seconds:
            seconds = min(max(last.seconds * _GROWTH, at_least), _LONGEST_SECONDS)
            self._pauses[whom] = _Pause(seconds, now + seconds)
