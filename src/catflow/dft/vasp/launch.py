"""The command that starts VASP, and ends it with catflow or at a deadline."""

import os
import shlex
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from catflow.core.allocation import ONE_THREAD, launcher
from catflow.core.liveness import LIFELINE


@contextmanager
def supervised(vasp: Path, seconds: float | None) -> Iterator[str]:
    """Yield a command. What it starts ends after `seconds`, with the block, or with this process.

    custodian cannot give its child a pipe, so the lifeline is a named one.
    """
    with TemporaryDirectory(prefix="catflow-vasp-") as folder:
        pipe, script = Path(folder, "lifeline"), Path(folder, "vasp.sh")
        os.mkfifo(pipe)
        # Opening the pipe for writing too, for a moment, cannot block even if we have let go of it.
        name = shlex.quote(str(pipe))
        script.write_text(f"exec 4<>{name} <{name} 4>&-\n{LIFELINE}\n")
        threads = [f"{variable}={value}" for variable, value in ONE_THREAD.items()]
        with pipe.open("r+b", buffering=0) as lifeline:
            timer = threading.Timer(min(seconds or 0, threading.TIMEOUT_MAX), lifeline.close)
            if seconds is not None:
                timer.start()
            try:
                yield shlex.join(["env", *threads, "sh", str(script), *launcher(), str(vasp)])
            finally:
                timer.cancel()
