"""A disk that really fills up: a small tmpfs, in a mount namespace that only the program joins."""

import contextlib
import shutil
import subprocess
from pathlib import Path

import pytest

# What `nsenter` does for a new process.
_JOIN_NAMESPACES = """
import ctypes, os
for kind in ("user", "mnt"):
    with open("/proc/{pid}/ns/" + kind) as namespace:
        assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0
"""


class SmallDisk:
    def __init__(self, path):
        self.path = path  # The mounted folder, as the test sees it.

    def fill(self, leaving=0):
        self.make_room()
        size = shutil.disk_usage(self.path).free - leaving
        (self.path / "filler").write_bytes(b"x" * size)

    def make_room(self):
        (self.path / "filler").unlink(missing_ok=True)


@contextlib.contextmanager
def small_disk(nouride, folder):
    """Mounts it on `folder`, for every later launch of `nouride`."""
    if not shutil.which("unshare"):
        pytest.skip("needs Linux")
    folder.mkdir(parents=True, exist_ok=True)
    script = 'mount -t tmpfs -o size=16m tmpfs "$0" && echo mounted && cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("needs user namespaces")
        nouride.prelude += _JOIN_NAMESPACES.format(pid=holder.pid)
        yield SmallDisk(Path(f"/proc/{holder.pid}/root{folder}"))
