"""Naming a process so that another can tell whether it still runs."""

import socket
from typing import Any

import psutil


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


def _since_boot(process: psutil.Process) -> float:
    """It stays the same if the clock is set."""
    return process.create_time() - psutil.boot_time()
