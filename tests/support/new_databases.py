"""Migrating an empty database is a fifth of a launch, so tests copy one that was migrated once."""

import asyncio
import functools
import sqlite3
from pathlib import Path

import aiosqlite

from nouride.store import migrate


@functools.cache
def copying_upgrade():
    """A replacement for `migrate._upgrade`. A database that is not new still gets the scripts."""
    run_scripts = migrate._upgrade
    template = sqlite3.connect(":memory:", check_same_thread=False)

    async def fill_template():
        async with aiosqlite.connect(":memory:") as db:
            await migrate.migrate(db, Path())
            await db.backup(template)

    async def upgrade(db, path, version, scripts):
        if version:
            await run_scripts(db, path, version, scripts)
        else:
            await db._execute(template.backup, db._conn)

    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:  # Keeps the tests' loop.
        runner.run(fill_template())
    return upgrade
