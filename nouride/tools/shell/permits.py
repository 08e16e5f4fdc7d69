"""Turns a shell line into the permits that it needs."""

import hashlib
import os
import shutil
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import Struct

from nouride.core.markdown import one_line
from nouride.core.tool import Permit, ToolError
from nouride.policy.tool_calls.programs import (
    may_obey_input,
    only_handles_data,
    only_reads,
    subcommand,
)
from nouride.policy.tool_calls.shell_lines import Command, Word, parse
from nouride.tools.reach import Access, Reach
from nouride.tools.shell.scripts import fingerprints

_LABEL_WIDTH = 200
_MAX_PATHS = 1000  # A command with more asks, because checking them all would take too long.


class ShellPermits(Struct, frozen=True):
    reach: Reach
    environment: Mapping[str, str]
    sandboxed: bool

    def of(self, line: str) -> tuple[Permit, ...]:
        """One for each command or, if any part is not understood, one for exactly this line."""
        commands = parse(line, self.environment["HOME"])
        permits = self._each(commands) if commands else None
        return tuple(permits or [self._exact(line.strip(" \t\n"), self.reach.start)])

    def _each(self, commands: Sequence[Command]) -> list[Permit] | None:
        # After any other join, the rest of the line would run whether or not `cd` had worked.
        chained = all(command.then in ("&&", "|", "") for command in commands)
        folder, permits, piped = self.reach.start, [], False
        for number, command in enumerate(commands, 1):
            if command.program != "cd":
                runs_later = not all(only_handles_data(other.texts) for other in commands[number:])
                permit = self._permit(command, folder, runs_later=runs_later)
                # Such a command does whatever the one before it says, so only the line is exact.
                # The same holds for `… | tee job && sh job`, where the input goes through a file.
                if piped and not permit.routine and (runs_later or may_obey_input(command.texts)):
                    return None
                permits.append(permit)
            elif chained and not piped and (entered := self._entered(command, folder)):
                if not permits and not entered.is_dir():
                    raise ToolError(f"There is no folder {entered}. Commands start in {folder}.")
                permits.append(self._routine(command, folder))
                folder = entered
            else:
                return None
            piped = command.then == "|"
        return permits

    def _permit(self, command: Command, folder: Path, *, runs_later: bool) -> Permit:
        if self._reads_within_reach(command, folder):
            return self._routine(command, folder)
        if self.sandboxed and (name := subcommand(command.texts)):
            return Permit(self._key("any arguments", name), f"{name} …")
        staged = runs_later and command.program in ("cp", "mv")
        return self._exact(command.source, folder, staged=staged)

    def _routine(self, command: Command, folder: Path) -> Permit:
        key = self._key(self._relative(folder), command.source)
        return Permit(key, self._label(command.source, folder), routine=True)

    def _exact(self, text: str, folder: Path, *, staged: bool = False) -> Permit:
        scripts = fingerprints(text, folder, self.reach, staged=staged)
        versions = (f"{path}:{digest}" for path, digest in (scripts or {}).items())
        key = self._key(self._relative(folder), text, *versions)
        return Permit(key, self._label(text, folder), grantable=scripts is not None)

    def _relative(self, folder: Path) -> str:
        """Relative, so that grants still hold in a home that was moved or restored elsewhere."""
        return os.path.relpath(folder, self.reach.start)

    def _key(self, *parts: str) -> str:
        """A grant that was given for the sandbox does not hold outside it."""
        digest = hashlib.sha256(os.fsencode("\0".join(parts))).hexdigest()
        return f"{'sandboxed' if self.sandboxed else 'exec'}:{digest}"

    def _label(self, text: str, folder: Path) -> str:
        if len(text) > _LABEL_WIDTH or "\n" in text:
            text = f"exactly the command that begins: {one_line(text, _LABEL_WIDTH // 2)}"
        return text if folder == self.reach.start else f"{text} (in {folder})"

    def _entered(self, command: Command, folder: Path) -> Path | None:
        match command.words:
            case (_, Word(name, pattern=False)) if command.then != "|" and name[:1] not in "-":
                path = _without_links(folder / name)
                return path if path and self.reach.access(path) else None
        return None

    def _reads_within_reach(self, command: Command, folder: Path) -> bool:
        program = command.program
        arguments: list[str] = []
        for word in command.words[1:]:
            names = self._matches(word.text, folder) if word.pattern else []
            if names is None or len(arguments) + len(names) > _MAX_PATHS:
                return False
            arguments += [word.text, *names]
        if not only_reads(program, arguments) or self._replaceable(program):
            return False
        # Every argument is checked as a path, so no program's syntax has to be known.
        paths = [] if program == "echo" else [folder / name for name in (".", *arguments)]
        return all(map(self._is_readable, paths))

    def _matches(self, pattern: str, folder: Path) -> list[str] | None:
        """At least the names that the shell would put in its place. None if that is not known."""
        head, slash, tail = pattern.rpartition("/")
        parent = folder / (head + slash)
        # In some shells ".*" matches "..".
        if {"*", "?"} & set(head) or tail.startswith(".") or not self._is_readable(parent):
            return None
        try:
            names = [path.name for path in parent.iterdir()]
        except OSError:
            return None
        wide = tail.replace("?", "*")  # How much one "?" takes depends on the locale.
        return [head + slash + name for name in names if fnmatchcase(name, wide)]

    def _is_readable(self, path: Path) -> bool:
        plain = _without_links(path)
        return plain is not None and self.reach.shows_all_of(plain)

    def _replaceable(self, program: str) -> bool:
        """Whether the agent could have put its own program under this name."""
        found = shutil.which(program, path=self.environment["PATH"])
        places = [Path(found).parent.resolve(), Path(found).resolve()] if found else []
        return any(self.reach.access(place) is Access.WRITE for place in places)


def _without_links(path: Path) -> Path | None:
    try:
        if any(part.is_symlink() for part in (path, *path.parents)):
            return None
    except OSError:
        return None
    return Path(os.path.normpath(path))
