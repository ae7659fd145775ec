"""Seeing a pw.x job through with custodian, which gets one handler for each failure."""

import errno
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from custodian.custodian import Custodian, ErrorHandler

from catflow.dft.interface import DFTError, DFTResult
from catflow.dft.qe.failures import FAILURES, Failure, diagnose
from catflow.dft.qe.jobs import PWJob

log = logging.getLogger(__name__)

RESUMABLE = "wall_time"  # the one failure after which the scratch files are worth their space


class Handler(ErrorHandler):
    """Tries one failure's remedies in turn, and raises a `DFTError` when none is left."""

    def __init__(self, failure: Failure, job: PWJob) -> None:
        self.failure, self.job = failure, job

    def check(self, directory: str = "./") -> bool:
        """Whether the last run ended in this failure."""
        return self.job.outcome is not None and diagnose(self.job.outcome) is self.failure

    def correct(self, directory: str = "./") -> dict[str, Any]:
        """Apply the next remedy, and record it."""
        job, failure = self.job, self.failure
        outcome, job.outcome = job.outcome, None
        assert outcome
        remedies = failure.remedies(job.keywords, outcome)[self.n_applied_corrections :]
        if not remedies or not job.calculation.settings.recovery:
            raise self._giving_up(failure.message(outcome))
        log.debug("%s: %s; %s", job.system.label, failure.message(outcome), remedies[0])
        job.apply(remedies[0])
        job.record(failure.name, str(remedies[0]))
        return {"errors": [failure.name], "actions": [str(remedies[0])]}

    def as_dict(self) -> dict[str, Any]:
        """For custodian's log."""
        return {"failure": self.failure.name}

    def _giving_up(self, message: str) -> DFTError:
        failure, tried = self.failure, self.n_applied_corrections
        if failure.name == RESUMABLE:
            self.job.record(failure.name, "saved its state for the next job")
        if tried:
            message += f" after {tried} {'remedy' if tried == 1 else 'remedies'}"
        return DFTError(failure.name, message, failure.transient, self.job.corrections)


def see_through(job: PWJob, keep_density: bool = False) -> DFTResult:
    """Run the job until it has a result or no remedy is left, and clean up."""
    try:
        if not job.is_done:
            _run(job)
    except DFTError as error:
        if error.failure != RESUMABLE:
            job.folder.clean()
        raise
    if not keep_density:
        job.folder.clean()
    return job.result


def _run(job: PWJob) -> None:
    path = job.folder.path
    handlers = [Handler(failure, job) for failure in FAILURES]
    try:
        path.mkdir(parents=True, exist_ok=True)  # custodian writes its log even if set-up fails
        with _quiet():
            # Each handler bounds its own remedies, so custodian need not.
            Custodian(handlers, [job], max_errors=1000, directory=str(path)).run()
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise DFTError("disk_full", f"the disk is full ({path})", True, job.corrections) from error
    finally:
        (path / Custodian.LOG_FILE).unlink(missing_ok=True)


@contextmanager
def _quiet() -> Iterator[None]:
    """Custodian logs each correction as an error, though the result has the record."""
    logger = logging.getLogger(Custodian.__module__)
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled
