"""Builds the bubblewrap command line that shows a command the system, its reach and no more."""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct, field

from nouride.core.tool import ToolError
from nouride.knowledge.containment import isolation_options
from nouride.knowledge.files.without_links import open_without_links
from nouride.tools.git.config import owner_identity
from nouride.tools.git.mount_points import read_only_places
from nouride.tools.reach import Access, Reach
from nouride.tools.shell.sandbox_home import SandboxHome

# Git's global config lasts for one command, so that no command can give a later one hooks.
GIT_CONFIG = "/dev/shm/gitconfig"
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix/store")
_RESOLVER = Path("/etc/resolv.conf")
_KERNEL_MOUNTS = {Path("/proc"): "--proc", Path("/dev"): "--dev"}
_MAX_MOUNTS = 700  # Each takes a descriptor, and a process usually has 1,024.


class Sandbox(Struct):
    """Folders are passed as open descriptors, so that no link can replace one after its check.

    Call `command_line`, start the command, call `close_descriptors`, and `close` once it has ended.
    """

    program: str
    reach: Reach
    home: SandboxHome | None  # None if the user's real home folder is within reach.
    network: bool
    protects_git: bool
    descriptors: list[int] = field(default_factory=list)
    _cleanup: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)

    def command_line(self) -> list[str]:
        """It may list many folders, so call it in a thread."""
        zones = self._zones()
        mounts = self._system()
        if not self.reach.access(Path("/tmp")):
            mounts[Path("/tmp")] = ["--tmpfs", "/tmp"]
        for path, access in zones.items():
            # A hidden path inside another gets no mount, which would show its name.
            if not _inside_hidden(path, zones):
                mounts[path] = self._show(path, path, access) if access else _hide(path)
        mounts = {path: mount for path, mount in mounts.items() if mount}
        if self.home:
            for path, stored in self.home.folders_to_mount(mounts).items():
                mounts[path] = self._show(stored, path, Access.WRITE)
        mounts |= {path: [option, str(path)] for path, option in _KERNEL_MOUNTS.items()}
        line = [self.program, *isolation_options(self.network), "--chdir", str(self.reach.start)]
        line += [word for path in sorted(mounts) for word in mounts[path]]  # Parents come first.
        # Hidden folders become read-only, or a write there would seem to work.
        hidden = [path for path in mounts if path in zones and mounts[path][0] == "--tmpfs"]
        line += [word for path in hidden for word in ("--remount-ro", str(path))]
        return [*line, *self._git_config(), "--"]

    def close_descriptors(self) -> None:
        while self.descriptors:
            os.close(self.descriptors.pop())

    def close(self) -> None:
        self.close_descriptors()
        self._cleanup.close()

    def _zones(self) -> dict[Path, Access]:
        zones = dict(self.reach.zones)
        if self.protects_git:
            places = self._cleanup.enter_context(read_only_places(self.reach))
            zones |= dict.fromkeys(places, Access.READ)
        zones = _parent_mounts(Reach(self.reach.start, zones)) | zones
        if len(zones) > _MAX_MOUNTS:
            raise ToolError(
                "The agent's paths hold too many repositories or backups to protect, so the "
                "command did not run. The owner can name fewer folders in agent.toml. At the level "
                "contained, network=true asks the owner instead."
            )
        return zones | dict.fromkeys(private_files("/etc"), Access.NONE)

    def _git_config(self) -> list[str]:
        self.descriptors.append(descriptor := os.memfd_create("gitconfig"))
        os.pwrite(descriptor, owner_identity(), 0)
        return ["--file", str(descriptor), GIT_CONFIG]

    def _system(self) -> dict[Path, list[str]]:
        mounts = {}
        for path in map(Path, _SYSTEM):
            if self.reach.access(path):
                continue
            if path.is_symlink():
                mounts[path] = ["--symlink", str(path.readlink()), str(path)]
            else:
                mounts[path] = ["--ro-bind-try", str(path), str(path)]
        if _RESOLVER.is_symlink():  # Usually into /run, of which only this file may show.
            target = Path(os.path.normpath(_RESOLVER.parent / _RESOLVER.readlink()))
            if not target.is_relative_to(_RESOLVER.parent):
                mounts[target] = ["--ro-bind-try", str(_RESOLVER), str(target)]
        return mounts

    def _show(self, source: Path, path: Path, access: Access) -> list[str]:
        try:
            descriptor = open_without_links(source, os.O_PATH)
            self.descriptors.append(descriptor)
            if stat.S_ISLNK(os.fstat(descriptor).st_mode):
                raise OSError(errno.ELOOP, "it is a link")
        except FileNotFoundError:
            return []
        except OSError as error:
            raise ToolError(f"{path} cannot be shown to the command: {error.strerror}.") from error
        option = "--bind-fd" if access is Access.WRITE else "--ro-bind-fd"
        return [option, str(descriptor), str(path)]


def _parent_mounts(reach: Reach) -> dict[Path, Access]:
    """A mount cannot be renamed, so no command can move a closed folder out of its zone."""
    return {
        parent: Access.WRITE
        for zone, access in reach.zones.items()
        for parent in zone.parents
        if access < Access.WRITE and reach.access(parent) is Access.WRITE
    }


def _hide(path: Path) -> list[str]:
    if path.is_dir():
        return ["--tmpfs", str(path)]
    return ["--ro-bind", os.devnull, str(path)] if path.exists() else []


def _inside_hidden(path: Path, zones: dict[Path, Access]) -> bool:
    around = next((zones[parent] for parent in path.parents if parent in zones), None)
    return zones.get(path) is Access.NONE and around is Access.NONE


def private_files(folder: str) -> Iterator[Path]:
    """Paths that not every user may read, such as /etc/shadow, which a root daemon could."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink():
                continue
            needed = stat.S_IROTH | (stat.S_IXOTH if entry.is_dir() else 0)
            if entry.stat().st_mode & needed != needed:
                yield Path(entry.path)
            elif entry.is_dir() and os.access(entry.path, os.R_OK | os.X_OK):
                yield from private_files(entry.path)
