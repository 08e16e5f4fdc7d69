"""Spares a test the two dearest parts of the store: the first migrations, and waiting for the disk.

A commit that is not synced still survives SIGKILL. Only a power cut would lose it.
"""

import asyncio
import functools
import sqlite3
from pathlib import Path

import aiosqlite

from nouride.store.migrate import migrate


@functools.cache
def quick_migrate():
    """A replacement for `migrate` in `open_store`. A new database is copied from a migrated one."""
    template = sqlite3.connect(":memory:", check_same_thread=False)

    async def fill_template():
        async with aiosqlite.connect(":memory:") as db:
            await migrate(db, Path())
            await db.backup(template)

    async def copy_and_migrate(db, path):
        await db.execute_fetchall("PRAGMA synchronous = OFF")
        if await db.execute_fetchall("PRAGMA user_version") == [(0,)]:
            template.backup(db._conn)
        await migrate(db, path)

    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:  # Keeps the tests' loop.
        runner.run(fill_template())
    return copy_and_migrate
