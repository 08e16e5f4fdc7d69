"""Run the benchmark on the floor, Nouride and perhaps nanobot, and print them side by side."""

import argparse
import json
import shlex
import subprocess
import sys
import time
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
ROWS = {
    "Start to first reply, s": "startup.restarts.first_reply_s.p50",
    "Memory after a turn, MiB": "session.memory_after_first_turn.rss_mib",
    "A turn, median ms": "session.turns.to_reply_ms.p50",
    "CPU a turn, ms": "session.turns.cpu_ms_per_turn",
    "200 chats answered, s": "session.burst.all_answered_s",
    'Request for "hi", bytes': "session.first_request.bytes",
    "Idle CPU in 20 s, ms": "session.idle_cpu_ms",
    "Answered after SIGKILL, of 10": "crash.answered",
}


def measure(name: str, home: str, start: list[str], out: Path, extra: list[str]) -> Any:
    command = [sys.executable, "-m", "benchmarks.bench", "--start", shlex.join(start)]
    command += ["--home-template", str(HERE / "homes" / home), "--out", str(out / name), *extra]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=False)
    return json.loads((out / name / "results.json").read_text())


def figure(results: Any, path: str) -> str:
    try:
        value = reduce(getitem, path.split("."), results)
    except KeyError:
        return "not measured"
    return "did not finish" if value is None else f"{value:,.2f}".removesuffix(".00")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nanobot", type=Path, help="a virtual environment that holds it")
    args, extra = parser.parse_known_args()
    out = HERE / "out" / time.strftime("%Y%m%d-%H%M%S")
    start = [sys.executable, "-m", "nouride", "run"]
    here = ["--env", f"PYTHONPATH={HERE.parent}"]
    floor = [sys.executable, "-P", str(HERE / "floor.py")]
    columns = {
        "Floor": measure("floor", "nouride", floor, out, [*extra, *here]),
        "Nouride": measure("nouride", "nouride", start, out, [*extra, *here]),
    }
    if args.nanobot:
        peer = args.nanobot.absolute()
        start = [str(peer / "bin/python"), str(HERE / "nanobot_launch.py"), "gateway"]
        # It needs tiktoken's table, which llama-index-core's wheel carries.
        [table] = peer.glob("lib/*/site-packages/llama_index/core/_static/tiktoken_cache")
        extra += ["--env", f"TIKTOKEN_CACHE_DIR={table}"]
        columns["nanobot"] = measure("nanobot", "nanobot", start, out, extra)
    print(f"| | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for label, path in ROWS.items():
        print(f"| {label} | {' | '.join(figure(results, path) for results in columns.values())} |")
    print(f"\nEvery figure, log and home is in {out}")


if __name__ == "__main__":
    main()
