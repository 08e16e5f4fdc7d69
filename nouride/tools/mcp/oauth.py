"""A server's OAuth login. The SDK runs the flow and renews the tokens, and we keep them."""

import asyncio
import contextlib
import fcntl
import os
import time
from collections.abc import Callable
from pathlib import Path

import msgspec
from mcp.client.oauth import OAuthApp, StoreKey, UserAuth
from msgspec import Struct

from nouride.knowledge.files.without_links import replace_file
from nouride.knowledge.mcp_logins import secrets_in

_Records = dict[str, tuple[str, float | None]]  # Each value, and when it expires.


class LoginStore(Struct, frozen=True):
    """The SDK's `OAuthStore` as one JSON file, whose secrets can be found without the SDK.

    The daemon and the command line share it.
    """

    path: Path
    on_secrets: Callable[[set[str]], None] = lambda secrets: None  # Called before they are used.

    async def get(self, key: StoreKey, /) -> str | None:
        records = self._load()
        self._report_secrets(records)
        return _value(records, key)

    async def compare_and_set(
        self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        stored = await asyncio.to_thread(self._swap, key, expected, value, ttl)
        self._report_secrets(self._load())
        return stored

    def _swap(
        self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None
    ) -> bool:
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        with contextlib.ExitStack() as stack:
            folder = os.open(self.path.parent, os.O_RDONLY)
            stack.callback(os.close, folder)
            fcntl.flock(folder, fcntl.LOCK_EX)
            records = self._load()
            if _value(records, key) != expected:
                return False
            records.pop(str(key), None)
            if value is not None:
                records[str(key)] = value, None if ttl is None else time.time() + ttl
            self.path.touch(mode=0o600)
            replace_file(self.path, msgspec.json.encode(records))
            return True

    def _load(self) -> _Records:
        try:
            records = msgspec.json.decode(self.path.read_bytes(), type=_Records)
        except (FileNotFoundError, msgspec.DecodeError):  # A new login replaces a damaged file.
            return {}
        now = time.time()
        return {key: item for key, item in records.items() if item[1] is None or item[1] > now}

    def _report_secrets(self, records: _Records) -> None:
        self.on_secrets(secrets_in(msgspec.json.encode(records).decode()))


def authorization(url: str, store: LoginStore) -> UserAuth:
    """Tokens belong to the exact URL, so an edited config cannot send them somewhere else."""
    return OAuthApp("Nouride", store=store).auth(url, user_id="owner")


def _value(records: _Records, key: StoreKey) -> str | None:
    return records[str(key)][0] if str(key) in records else None
