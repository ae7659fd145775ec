"""Running the engines' own processes, for benchmarks and tests."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

from catflow.core.paths import home_dir

ENGINES = ("jobflow-remote", "fireworks")


def program(name: str) -> str:
    """`catflow`, `jf` or `lpad`, of this environment."""
    return str(Path(sys.executable).with_name(name))


def kill_tree(process: psutil.Process) -> None:
    """SIGKILL for a process and all that it has started."""
    with suppress(psutil.NoSuchProcess):
        for victim in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                victim.kill()


class Runner:
    """jobflow-remote's runner, or the script that fetches FireWorks' jobs."""

    def __init__(self, engine: str) -> None:
        remote = [program("jf"), "runner", "run"]
        self.command = [home_dir() / "fireworks/launch.sh"] if engine == "fireworks" else remote

    def __enter__(self) -> Self:
        with Path("runner.log").open("a") as log:
            self.process = psutil.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        return self

    def __exit__(self, *_: object) -> None:
        kill_tree(self.process)
        self.process.wait()
