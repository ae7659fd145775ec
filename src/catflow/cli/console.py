"""What every command does around its work, under `catflow` and under `jf`."""

import atexit
import gc
import logging
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from catflow.core.errors import CatflowError, InputError


class _AboveProgressBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(self.format(record), file=sys.stderr)


@contextmanager
def as_a_command() -> Iterator[None]:
    """Exit with 0 if all is done, 1 if some work failed, and 2 on bad input."""
    # Importing and tracing make many objects that live to the end. Searching them for cycles,
    # again and again and at the exit, would only slow a command down.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    log = logging.getLogger("catflow")
    log.handlers, log.propagate = [_AboveProgressBars()], False
    log.setLevel(logging.INFO)
    warnings.filterwarnings("ignore", category=FutureWarning, module="jobflow")
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
    try:
        yield
    except (CatflowError, OSError) as error:
        log.error("error: %s", error)
        sys.exit(2 if isinstance(error, InputError) else 1)
