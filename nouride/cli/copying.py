"""Copies files that others made into the home, never through a link and never over a file."""

import os
import shutil
import tempfile
from pathlib import Path

from msgspec import Struct, field

from nouride.config.home import real_path

_MOST_FILES = 20_000
_FILE_BYTES = 50_000_000
_NOT_COPIED = ("node_modules", "__pycache__")


class FolderContents(Struct):
    """What can be copied from a folder. The names are relative to it."""

    folder: Path
    files: list[Path] = field(default_factory=list)
    skipped: dict[Path, str] = field(default_factory=dict)  # With the reason.


def stays_inside(path: Path, folder: Path) -> bool:
    return real_path(path).is_relative_to(real_path(folder))


def list_files(folder: Path) -> FolderContents:
    """Hidden files stay behind, since they hold history and secrets."""
    listing, ahead = FolderContents(folder), [folder]
    while ahead:
        for path in sorted(ahead.pop().iterdir()):
            name = path.relative_to(folder)
            if path.name.startswith(".") or path.name in _NOT_COPIED:
                if path.name.startswith(".env") or path.name == "node_modules":
                    listing.skipped[name] = "it may hold secrets or installed programs"
            elif path.is_dir() and not path.is_symlink():
                ahead.append(path)
            elif reason := _why_not(path, folder):
                listing.skipped[name] = reason
            else:
                listing.files.append(name)
        if len(listing.files) > _MOST_FILES:
            raise OSError(f"{folder} has more than {_MOST_FILES:,} files, which is the limit.")
    listing.files.sort()
    return listing


def _why_not(path: Path, folder: Path) -> str:
    if not stays_inside(path, folder):
        return "it is a link that leads out of its folder"
    real = real_path(path).relative_to(real_path(folder))
    if not path.is_file() or any(part.startswith(".") for part in real.parts):
        return "it is not an ordinary file"
    if not os.access(path, os.R_OK):
        return "it cannot be read"
    return "it is larger than 50 MB" if path.stat().st_size > _FILE_BYTES else ""


def create(target: Path, files: dict[Path, Path | str]) -> None:
    """Make a new file or folder, whole or not at all. Only the user can read it.

    `files` maps a name inside it, or `Path()` for a single file, to its source or its text.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as scratch:
        draft = Path(scratch, "new")
        for name, source in files.items():
            path = draft / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(source, str):
                path.write_text(source, encoding="utf-8")
                path.chmod(0o600)
            else:
                status = source.stat()
                shutil.copyfile(source, path)
                path.chmod(0o600 | status.st_mode & 0o100)
                os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))  # It dates a note.
        if os.path.lexists(target):
            raise FileExistsError(f"{target} already exists.")
        draft.rename(target)
