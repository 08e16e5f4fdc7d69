"""Finds files that were meant to be read, but are ignored because of their names."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from nouride.config.home import Home

# What editors add or change when they save. A backup such as "agent.toml.bak" is no mistake.
_ENDINGS = r"(\.(toml|tml|md|markdown|txt|rtf|ya?ml|json))*"
_HOME_FILES = {"config.toml": "config", ".env": r"\.?env"}
_PERSONA_FILES = {
    "agent.toml": r"agent(?!\.md)|agents(?=\.toml)|config",
    "IDENTITY.md": "identity",
    "SOUL.md": "soul",
    "AGENTS.md": r"agents(?=\.(md|markdown|txt|rtf)|$)",
    "TOOLS.md": r"tools(?=\.(md|markdown|txt|rtf))",
    "MEMORY.md": "memory",
    "USER.md": "user",
}


def misnamed_files(home: Home) -> Iterator[str]:
    """A warning for each. Reading them instead could stop a home that starts today."""
    yield from _misnamed_in(home.root, _HOME_FILES)
    for folder in sorted(home.personas.glob("[!.]*/")):
        yield from _misnamed_in(folder, _PERSONA_FILES)
    for path in sorted(home.people.glob("[!.]*")):
        found = re.fullmatch(rf"(.+)\.toml{_ENDINGS}", path.name, re.IGNORECASE)
        if found and path.suffix != ".toml":
            yield f"{path} is ignored because of its name. Rename it to {found[1]}.toml."


def unread_markdown(home: Home) -> Iterator[str]:
    """A line on each Markdown file in a persona's folder that has no effect and is not misnamed."""
    for folder in sorted(home.personas.glob("[!.]*/")):
        is_agent = (folder / "IDENTITY.md").exists()
        for path in sorted(folder.rglob("[!.]*")):
            inside = path.relative_to(folder)
            if path.suffix.lower() not in (".md", ".markdown") or str(inside).startswith("."):
                continue
            known = any(_is_meant_as(str(inside), stem) for stem in _PERSONA_FILES.values())
            if not is_agent:
                yield f"{path} is not read, as its folder has no IDENTITY.md. Add one."
            elif inside.parts[0] == "skills":
                if path.name == "SKILL.md":
                    yield f"{path} is not read. Move its folder to {home.skills}."
            elif not known and inside.parts[0] != "memory":
                yield f"{path} is not read. Move rules into AGENTS.md, and notes into memory/."


def _is_meant_as(name: str, stem: str) -> bool:
    return bool(re.fullmatch(rf"({stem}){_ENDINGS}", name.strip(), re.IGNORECASE))


def _misnamed_in(folder: Path, expected: dict[str, str]) -> Iterator[str]:
    """`expected` maps each right name to a pattern for its stem."""
    for path in sorted(folder.glob("*")):
        # `Path.is_file` raises for a link into a closed folder.
        if path.name in expected or not os.path.isfile(path):  # noqa: PTH113
            continue
        for name, stem in expected.items():
            right = folder / name
            # Where the file system ignores letter case, "soul.md" is read as SOUL.md.
            if _is_meant_as(path.name, stem) and not (right.exists() and right.samefile(path)):
                fix = f"Move its text into {name}" if right.exists() else f"Rename it to {name}"
                yield f"{path} is ignored because of its name. {fix}."
