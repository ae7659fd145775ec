"""Telling other processes that this one still runs."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import psutil

# Runs its arguments, and ends them when its standard input closes. That happens however catflow
# dies, so a killed campaign leaves no pw.x burning core-hours.
LIFELINE = """exec 3<&0; "$@" </dev/null & job=$!
(read -r _ <&3; kill $job) 2>/dev/null & watcher=$!
wait $job; status=$?; kill $watcher 2>/dev/null; exit $status"""


def this_process() -> dict[str, Any]:
    """Plain values that name this process, and no later one with its id."""
    process = psutil.Process()
    return {"host": socket.gethostname(), "pid": process.pid, "started": _since_boot(process)}


def is_alive(named: dict[str, Any]) -> bool | None:
    """Whether the process runs; None if it is on another machine."""
    if named["host"] != socket.gethostname():
        return None
    try:
        process = psutil.Process(named["pid"])
        is_same = abs(_since_boot(process) - named["started"]) < 1
        return is_same and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


@contextmanager
def repeating(seconds: float, action: Callable[[], object]) -> Iterator[None]:
    """Meanwhile, a thread does `action` at this interval."""
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(seconds):
            action()

    threading.Thread(target=repeat, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def _since_boot(process: psutil.Process) -> float:
    """It stays the same if the clock is set."""
    return process.create_time() - psutil.boot_time()
