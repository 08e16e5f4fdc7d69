"""Brings a database up to this release's format, one numbered script at a time."""

from pathlib import Path

import aiosqlite

from nouride.core.errors import NourideError
from nouride.store.search import spaced

MIGRATIONS = Path(__file__).parent / "migrations"


async def migrate(db: aiosqlite.Connection, path: Path, folder: Path = MIGRATIONS) -> None:
    await db.create_function("spaced", 1, spaced, deterministic=True)
    scripts = sorted(folder.glob("*.sql"))
    [(version,)] = await db.execute_fetchall("PRAGMA user_version")
    check_format(path, version, folder)
    if 0 < version < len(scripts):
        async with aiosqlite.connect(path.with_suffix(f".format-{version}.db")) as copy:
            await db.backup(copy)
    for number, script in enumerate(scripts[version:], version + 1):
        await db.executescript(
            f"BEGIN; {script.read_text()}\n; PRAGMA user_version = {number}; COMMIT;"
        )


def check_format(path: Path, version: int, folder: Path = MIGRATIONS) -> None:
    newest = len(list(folder.glob("*.sql")))
    if version > newest:
        raise NourideError(
            f"{path} is from a newer release (format {version}; this one reads {newest}). "
            "Upgrade Nouride, or restore a backup."
        )
