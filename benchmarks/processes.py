"""The time and memory of a whole process, start-up included."""

import os
import subprocess
import sys
import time
from typing import NamedTuple

PEAK = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))"


class Cost(NamedTuple):
    """Processor time includes any workers; memory is the main process's peak."""

    seconds: float
    core_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return "{:6.2f} s {:6.2f} core-s {:5.0f} MB".format(*self)


def command(*arguments: object) -> str:
    """Code that runs `catflow ARGUMENTS`."""
    words = [str(argument) for argument in arguments]
    return f"import sys, catflow.cli.main as m; sys.argv[1:] = {words}; m.main()"


def measure(code: str, **environment: str) -> Cost:
    """Run Python code in a process of its own."""
    start, before = time.perf_counter(), os.times().children_user
    done = subprocess.run(
        [sys.executable, "-c", f"{PEAK}; {code}"],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(done.stderr)
    wall, processor = time.perf_counter() - start, os.times().children_user - before
    return Cost(wall, processor, int(done.stdout.partition("VmHWM:")[2].split()[0]) / 1024)
