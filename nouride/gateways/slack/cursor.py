"""How far one bot has read, kept across restarts."""

from typing import Self

import msgspec
from msgspec import Struct

from nouride.core.gateway import Host
from nouride.gateways.slack.wire import Post

# Events come out of order, and Slack's last retry is about six minutes late. Intake drops repeats.
_OVERLAP_SECONDS = 600
_LONGEST_SECONDS = 7 * 86400  # Well within the time for which intake knows a repeat.
_SAVE_EVERY_SECONDS = 60
_THREADS_FOLLOWED = 50


class _Saved(Struct):
    first_start: float
    read_to: float  # Every message before this is committed, in every chat.
    rooms: set[str] = set()
    threads: list[tuple[str, str]] = []  # Channel and root, the most recently active last.


class Cursor:
    """One is made for each socket, and stays where it is until the gap before it is closed."""

    def __init__(self, host: Host, name: str, saved: _Saved, now: float) -> None:
        self._host = host
        self._name = name
        self._saved = saved
        self._opened_at = now
        self._gap_closed = False
        self.since = max(
            saved.first_start, saved.read_to - _OVERLAP_SECONDS, now - _LONGEST_SECONDS
        )

    @classmethod
    async def recall(cls, host: Host, bot_id: str, now: float) -> Self:
        name = f"cursor:{bot_id}"
        if stored := await host.recall(name):
            return cls(host, name, msgspec.json.decode(stored, type=_Saved), now)
        cursor = cls(host, name, _Saved(now, now), now)
        await cursor._save()
        return cursor

    @property
    def rooms(self) -> frozenset[str]:
        return frozenset(self._saved.rooms)

    def threads_in(self, channel: str) -> set[str]:
        return {root for place, root in self._saved.threads if place == channel}

    async def close_gap(self) -> None:
        self._gap_closed = True
        self._saved.read_to = self._opened_at
        await self._save()

    async def seat(self, room: str, *, present: bool) -> None:
        if present != (room in self._saved.rooms):
            self._saved.rooms ^= {room}
            await self._save()

    async def passed(self, channel: str, post: Post) -> None:
        """Call it once a message is committed."""
        saved, thread = self._saved, (channel, post.thread)
        changed = bool(post.thread) and thread not in saved.threads
        if post.thread:
            others = [other for other in saved.threads if other != thread]
            saved.threads = [*others, thread][-_THREADS_FOLLOWED:]
        if self._gap_closed and post.at > saved.read_to + _SAVE_EVERY_SECONDS:
            saved.read_to, changed = post.at, True
        if changed:
            await self._save()

    async def _save(self) -> None:
        await self._host.save(self._name, msgspec.json.encode(self._saved).decode())
