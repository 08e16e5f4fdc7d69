"""Runs a hook or an unsandboxed command, and leaves none of its processes behind.

It is a separate program, so that it outlives a killed daemon. It starts the command at the first
byte of its input, and stops it when that input is closed.
With `--note-left-behind TEXT` first, it prints that text if the command left a process running.
"""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36


def main(argv: list[str]) -> int:
    note, argv = (argv[1], argv[2:]) if argv[0] == "--note-left-behind" else ("", argv)
    if sys.platform == "linux":  # Orphans then become our children, whatever group they joined.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    # asyncio kills a process whose launch is cancelled, which would orphan a running command.
    if not os.read(0, 1):
        return 1
    shell = subprocess.Popen(argv, stdin=subprocess.DEVNULL, start_new_session=True)

    def end_group() -> None:
        with contextlib.suppress(OSError):
            os.killpg(shell.pid, signal.SIGKILL)

    def end_when_input_closes() -> None:
        os.read(0, 1)
        end_group()

    threading.Thread(target=end_when_input_closes, daemon=True).start()
    status = shell.wait()
    if note and status != -signal.SIGKILL and _has_children():
        time.sleep(0.1)  # Some are about to exit.
        if _has_children():
            with contextlib.suppress(OSError):  # The daemon may be gone.
                os.write(1, f"\n{note}\n".encode())
    end_group()
    with contextlib.suppress(OSError):
        while orphans := Path(f"/proc/self/task/{os.getpid()}/children").read_text().split():
            for orphan in map(int, orphans):
                os.kill(orphan, signal.SIGKILL)
                os.waitpid(orphan, 0)
    return status if status >= 0 else 128 - status


def _has_children() -> bool:
    """Collects those that have exited, which would otherwise count."""
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
        return True
    return False


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
