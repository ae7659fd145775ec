"""One pw.x process."""

import os
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from catflow.core import programs
from catflow.core.allocation import ONE_THREAD, kpoint_pools, launcher, ranks
from catflow.core.liveness import LIFELINE
from catflow.dft.qe.folder import Folder

# pw.x frees and allocates its large arrays in every iteration, and glibc would hand them back to
# the system each time.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**31)}
# Else an abort in the diagonaliser loses its message, which is still in gfortran's buffer.
UNBUFFERED = {"GFORTRAN_UNBUFFERED_PRECONNECTED": "y"}


def execute(folder: Folder, kpoints: int, watch: Callable[[], None], frugal: bool = False) -> int:
    """Run the folder's input, calling `watch` now and then, and return the exit code.

    A `frugal` run is slower and takes less memory.
    """
    pw_x = programs.require("pw.x")
    env = _environment(pw_x, frugal)
    command = [str(pw_x)]
    if words := launcher(env.get("PATH")):
        pools = 1 if frugal else kpoint_pools(ranks(), kpoints)  # each holds a whole density
        command = [*words, *command, "-nk", str(pools)]
    started = time.monotonic()
    with (
        folder.log.open("w") as output,
        subprocess.Popen(
            ["sh", "-c", LIFELINE, "sh", *command, "-in", folder.input.name],
            cwd=folder.path,
            env=env,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        ) as process,
    ):
        while True:
            with suppress(subprocess.TimeoutExpired):
                return process.wait(min(0.1 + (time.monotonic() - started) / 100, 10))
            watch()


def _environment(pw_x: Path, frugal: bool) -> dict[str, str]:
    env = ({} if frugal else KEEP_FREED_MEMORY) | programs.environment(pw_x)
    env |= ONE_THREAD | UNBUFFERED
    if os.geteuid() == 0:  # containers often have no other user
        env |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    return env
