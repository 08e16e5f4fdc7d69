"""One process owns a home at a time. The kernel frees the lock however that process ends."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from nouride.config.home import Home
from nouride.core.errors import NourideError


class HomeInUse(NourideError):
    pass


class Holder(NamedTuple):
    command: str
    pid: int


def holder_of(home: Home) -> Holder | None:
    """Who took the lock last. None in the moment before it has written its name."""
    command, _, pid = home.lock.read_text().partition(" ")
    return Holder(command, int(pid)) if pid.isdecimal() else None


@contextmanager
def own_home(home: Home, command: str) -> Iterator[None]:
    with home.lock.open("a+") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            holder = holder_of(home)
            who = f"`nouride {holder.command}` (pid {holder.pid})" if holder else "another process"
            raise HomeInUse(
                f"{home.root} is in use by {who}. "
                "Stop that first, or choose another home with --home."
            ) from error
        file.truncate(0)
        file.write(f"{command} {os.getpid()}")
        file.flush()
        yield
