"""Runs a stdio server, and ends it with its children once the daemon closes their input.

It is a separate program, so that it outlives a killed daemon. It never reads that input.
"""

import contextlib
import os
import select
import signal
import subprocess
import sys
import threading
import time

_GRACE_SECONDS = 0.7  # Both waits must fit in the two seconds after which the SDK ends us.


def main() -> None:
    # asyncio kills a process whose launch is cancelled, which would orphan a server that we had
    # already started. The first request shows that the launch is over.
    select.select([0], [], [])
    try:
        server = subprocess.Popen(sys.argv[1:], start_new_session=True)
    except OSError as error:
        sys.exit(f"cannot run {sys.argv[1]}: {error.strerror}")

    def signal_group(number: int) -> None:
        with contextlib.suppress(OSError):
            os.killpg(server.pid, number)

    def await_hangup() -> None:
        hangup = select.poll()
        hangup.register(0, select.POLLHUP)
        hangup.poll()
        for number in (signal.SIGTERM, signal.SIGKILL):
            time.sleep(_GRACE_SECONDS)
            signal_group(number)

    signal.signal(signal.SIGTERM, lambda *_: signal_group(signal.SIGKILL))
    threading.Thread(target=await_hangup, daemon=True).start()
    status = server.wait()
    signal_group(signal.SIGKILL)
    sys.exit(f"ended with status {status}" if status >= 0 else f"ended by signal {-status}")


if __name__ == "__main__":
    main()
