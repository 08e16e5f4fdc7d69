"""A process that has the program's modules imported, and forks to run one command after another.

Importing is most of what a launch costs. A fork skips it and is still a real process, with its own
environment, streams, signals and exit status. `forking.py` starts this server and talks to it.
"""

import atexit
import contextlib
import fcntl
import gc
import importlib
import json
import os
import select
import signal
import socket
import sys
import tempfile
import termios
import time

from nouride.core.system import timers
from nouride.store import database
from nouride.tools.toolbox import BUILT_IN
from nouride.tools.typed import schema_of
from tests.support.quick_store import quick_migrate


class Imports:
    """Notes what each fork has to import, so that later forks find it done."""

    def __init__(self):
        self._names = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self._done = 0

    def find_spec(self, name, path=None, target=None):
        with contextlib.suppress(OSError):  # A test may have filled the disk.
            self._names.write(f"{name}\n".encode())

    def catch_up(self, announced):
        names = os.pread(self._names.fileno(), 2**24, self._done).rpartition(b"\n")[0]
        self._done += len(names)
        for name in (*names.decode().split(), *announced):
            with contextlib.suppress(Exception):  # Libraries look for modules that may be absent.
                importlib.import_module(name)
        gc.freeze()  # A collection in a fork would copy every page that it looks at.


def serve(requests):
    """Returns in each fork, with what that fork is to run. The server itself exits from here."""
    imports, running = Imports(), {}
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    while True:
        for ready in select.select([requests, *running], [], [])[0]:
            if ready is not requests:
                pid, report = running.pop(ready)
                _tell(report, os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
                os.close(report)
                os.close(ready)
                continue
            request, descriptors, _, _ = socket.recv_fds(requests, 2**20, 4)
            if not request:  # The tests have ended.
                for pid, _ in running.values():
                    os.kill(pid, signal.SIGKILL)
                sys.exit()
            *streams, report = descriptors
            request = json.loads(request)
            imports.catch_up(request["imports"])
            if not (pid := os.fork()):
                requests.close()
                for other in (report, *running, *(entry[1] for entry in running.values())):
                    os.close(other)
                sys.meta_path.insert(0, imports)
                return request, streams
            for stream in streams:
                os.close(stream)
            running[os.pidfd_open(pid)] = pid, report
            _tell(report, pid)


def _tell(report, number):
    with contextlib.suppress(BrokenPipeError):
        os.write(report, b"%d\n" % number)


def become(request, streams):
    """Make this fork look as if it had just been started with the request's command line."""
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    if os.isatty(0):
        os.setsid()
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    sys.stdout.reconfigure(line_buffering=os.isatty(1))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.enable()
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    time.tzset()
    tempfile.tempdir = None
    timers.SCALES.set(request["timers"])
    if request["quick_store"]:
        database.migrate = quick_migrate()
    sys.argv = ["nouride", *request["arguments"]]
    exec(request["prelude"], {})


def run():
    """Run the command, and then leave without freeing each module, which takes a fork long."""
    status = 1

    @atexit.register
    def leave():
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(OSError, ValueError):
                stream.flush()
        os._exit(status)

    try:
        importlib.import_module("nouride.cli.main").main()
        status = 0
    except SystemExit as end:
        status = 1 if isinstance(end.code, str) else end.code or 0
        raise


def warm_up():
    """Do once what every fork would repeat with the same result."""
    for module in ("nouride.cli.main", "nouride.app", "aiohttp"):
        importlib.import_module(module)
    for tool in BUILT_IN:
        schema_of(tool.arguments)
    quick_migrate()


if __name__ == "__main__":
    gc.disable()
    warm_up()
    become(*serve(socket.socket(fileno=int(sys.argv[1]))))
    run()
