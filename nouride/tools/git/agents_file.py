"""Gives a repository's AGENTS.md to the model, after the first call that works there."""

import asyncio
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct, field

from nouride.config.home import real_path
from nouride.core import limits
from nouride.core.tool import ToolError
from nouride.knowledge.turn_context import TurnContext, TurnServices
from nouride.tools.files import disk
from nouride.tools.reach import Reach

_NAME = "AGENTS.md"


class AgentsFiles(Struct, frozen=True):
    turn: TurnContext
    services: TurnServices
    _given: set[Path] = field(default_factory=set)  # Calls that run side by side see no results.

    async def new_for(self, paths: Iterable[Path], limit: int) -> str:
        """Text to append to a result. After a compaction has dropped a file, it is given again."""
        parts = []
        for file, text in await asyncio.to_thread(self._find, list(paths)):
            heading = f"[{file} holds this project's conventions. Follow them when you work there.]"
            if file in self._given or self.services.in_results(heading) or limit <= 0:
                continue
            self._given.add(file)
            rest = "\n[Read the file for the rest.]" if len(text) > limit else ""
            parts.append(f"\n\n{heading}\n{text[:limit]}{rest}")
            limit -= len(text)
        return "".join(parts)

    def _find(self, paths: list[Path]) -> list[tuple[Path, str]]:
        folders = {folder for path in paths for folder in _project_folders(real_path(path))}
        files = [folder / _NAME for folder in sorted(folders) if os.path.lexists(folder / _NAME)]
        if not files:
            return []
        reach, mask = Reach.of(self.turn), self.turn.secrets.mask
        readable = ((file, real) for file in files if reach.access(real := real_path(file)))
        texts = ((file, _text(real)) for file, real in readable)
        return [(file, mask(text)) for file, text in texts if text]


def _project_folders(path: Path) -> Iterator[Path]:
    """The folders from a path up to the top of its repository. None if it is in no repository."""
    folders = [path, *path.parents]
    for depth, folder in enumerate(folders, 1):
        if os.path.lexists(folder / ".git"):
            yield from folders[:depth]
            return


def _text(file: Path) -> str:
    try:
        return disk.load(file, limits.SETTINGS_FILE_BYTES).decode("utf-8-sig").strip()
    except (ToolError, UnicodeError):
        return "(It is too large, or not UTF-8. Read it yourself.)"
