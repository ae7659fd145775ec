"""The ways in which pw.x fails, and the remedies for each.

A remedy changes how the SCF or the optimiser gets there, and never the Hamiltonian.
"""

import math
import re
import signal
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from catflow.dft.qe.outputs import Report

PATIENCE = 30  # SCF iterations within which the estimated error has to halve
FULL_BELOW = 2**20  # free bytes; on a full disk pw.x cannot even write its complaint

NO_SPACE = r"No space left on device|Disk quota exceeded|File size limit exceeded|File too large"
NO_MEMORY = r"(?i)Error allocating \d+|cannot allocate|insufficient virtual memory|out of memory"
READERS = r"davcio|diropn|read_\w+|pw_read\w*|qexsd_read\w*|openfil|potinit|bfgs|\w*buffer"
DIAGONALISERS = r"[cr]diaghg?|p[cr]diaghg|[cr]egterg|c_bands|diag_bands"


@dataclass(frozen=True)
class Outcome:
    """How one pw.x process ended."""

    status: int
    log: str
    report: Report | None
    done: bool  # it gave what was asked for
    free_bytes: float = math.inf

    def says(self, pattern: str) -> bool:
        """Whether the log has this regular expression."""
        return bool(re.search(pattern, self.log))

    def stopped_in(self, routines: str) -> bool:
        """Whether pw.x complained in a routine that this regular expression names."""
        return self.says(rf"Error in routine\s+({routines})\s")

    @property
    def complaint(self) -> str | None:
        """pw.x's own error message, or that of the Fortran runtime."""
        if found := re.search(r"Error in routine\s+(\S+).*\n\s*(.*)", self.log):
            return f"pw.x stopped in {found[1]}: {found[2].strip()}"
        found = re.search(r"Fortran runtime error: .*", self.log)
        return found[0].strip() if found else None


@dataclass(frozen=True)
class Remedy:
    """Keywords to change, and what to forget before the next run."""

    changes: dict[str, Any] = field(default_factory=dict)
    forget: Literal["nothing", "density", "optimiser", "all"] = "nothing"
    frugal: bool = False  # see `run.execute`

    def __str__(self) -> str:
        start = {
            "nothing": "went on from the saved density",
            "density": "restarted the SCF from scratch",
            "optimiser": "restarted the optimiser at the lowest geometry",
            "all": "restarted from scratch",
        }[self.forget]
        changes = [f"{key}={value}" for key, value in self.changes.items()]
        listed = ", ".join(changes + ["one pool"] * self.frugal)
        return f"{start} with {listed}" if listed else start


Keywords = Mapping[str, Any]


@dataclass(frozen=True)
class Failure:
    """A failure's name, how to tell it, and the remedies that are tried in turn."""

    name: str
    cause: str
    applies: Callable[[Outcome], bool]
    remedies: Callable[[Keywords, Outcome], list[Remedy]] = lambda *_: []
    transient: bool = False

    def message(self, outcome: Outcome) -> str:
        """The cause, with pw.x's own words or else its exit code."""
        detail = outcome.complaint or (outcome.status and f"exit code {outcome.status}")
        return f"{self.cause} ({detail})" if detail else self.cause


def scf_errors(log: str) -> np.ndarray:
    """The estimated error in Ry after each iteration of the last SCF; inf where it overflowed."""
    last = log[max(log.rfind("iteration #  1 "), 0) :]
    words = re.findall(r"estimated scf accuracy\s+<\s*(\S+) Ry", last)
    return np.array([float(word) if word[0].isdigit() else math.inf for word in words])


def is_hopeless(errors: np.ndarray) -> bool:
    """Whether the SCF has stopped making progress, so that more iterations would be wasted."""
    if not np.isfinite(errors).all():
        return True
    return len(errors) > PATIENCE and errors[-PATIENCE:].min() > errors[:-PATIENCE].min() / 2


def _is_unconverged(outcome: Outcome) -> bool:
    # The log may no longer look hopeless, as pw.x can finish an iteration before it stops.
    was_stopped = outcome.says("stopped by user request") and not _lacks_bands(outcome)
    return was_stopped or outcome.says("convergence NOT achieved after")


def _has_diverged(outcome: Outcome) -> bool:
    if outcome.stopped_in("broyden|mix_rho|electrons"):
        return True
    errors = scf_errors(outcome.log)
    return _is_unconverged(outcome) and len(errors) > 1 and errors[-1] >= errors[0]


def _lacks_bands(outcome: Outcome) -> bool:
    report = outcome.report
    is_full = bool(report and report.converged and report.lacks_bands)
    return is_full or outcome.says("too few bands|cannot bracket Ef")


def _is_disk_full(outcome: Outcome) -> bool:
    could_not_write = outcome.says(rf"{NO_SPACE}|Error in routine.*\n.*error.* writing")
    return could_not_write or outcome.free_bytes < FULL_BELOW


def _is_restart_damaged(outcome: Outcome) -> bool:
    return outcome.stopped_in(READERS) or outcome.says("Fortran runtime error: (End of file|Bad)")


def _was_killed(outcome: Outcome) -> bool:
    by_signal = outcome.status < 0 or outcome.status - 128 in signal.valid_signals()
    return by_signal or outcome.says("exited on signal|received signal")


def _more_bands(outcome: Outcome) -> dict[str, int]:
    found = re.search(r"number of Kohn-Sham states=\s*(\d+)", outcome.log)
    bands = int(found[1]) if found else 0
    return {"nbnd": bands + max(4, math.ceil(0.2 * bands))} if bands else {}


def _gentler(keywords: Keywords, mode: str = "local-TF") -> dict[str, Any]:
    beta = round(min(max(keywords["mixing_beta"] / 2, 0.05), 0.3), 3)
    return {"mixing_mode": mode, "mixing_beta": beta, "mixing_ndim": 20}


def _for_stall(keywords: Keywords, outcome: Outcome) -> list[Remedy]:
    # Poorly converged empty bands make the density jump when one of them starts to fill.
    accurate = _more_bands(outcome) | {"diago_full_acc": True}
    return [
        Remedy(_gentler(keywords)),
        Remedy(_gentler(keywords) | accurate, "density"),
        Remedy(_gentler(keywords, "plain")),
    ]


def _for_divergence(keywords: Keywords, outcome: Outcome) -> list[Remedy]:
    return [Remedy(remedy.changes, "density") for remedy in _for_stall(keywords, outcome)]


def _for_optimiser(keywords: Keywords, _: Outcome) -> list[Remedy]:
    less_noise = {"conv_thr": float(f"{keywords['conv_thr'] / 100:.3g}")}
    return [Remedy(less_noise, "optimiser"), Remedy({"ion_dynamics": "damp"}, "optimiser")]


LESS_MEMORY = {"mixing_ndim": 4, "disk_io": "medium"}  # which holds one k-point at a time

# The first that applies names a run that is not done.
FAILURES = (
    Failure(
        "disk_full",
        "the disk is full",
        _is_disk_full,
        lambda *_: [Remedy({"disk_io": "minimal"}, "all")],
        transient=True,
    ),
    Failure(
        "out_of_memory",
        "pw.x ran out of memory",
        lambda outcome: outcome.says(NO_MEMORY),
        lambda *_: [
            Remedy(LESS_MEMORY, "density", frugal=True),
            Remedy({"diagonalization": "cg"}, "density", frugal=True),
        ],
        transient=True,
    ),
    Failure(
        "wall_time",
        "the job ran out of time, and the next one in this folder goes on from here",
        lambda outcome: outcome.says("Maximum CPU time exceeded"),
        transient=True,
    ),
    Failure(
        "damaged_restart",
        "pw.x could not read its scratch files",
        _is_restart_damaged,
        lambda *_: [Remedy(forget="all")],
        transient=True,
    ),
    Failure(
        "diagonalisation",
        "the diagonalisation failed",
        lambda outcome: outcome.stopped_in(DIAGONALISERS),
        lambda *_: [Remedy({"diagonalization": kind}, "density") for kind in ("paro", "cg")],
    ),
    Failure("scf_diverged", "the SCF did not converge", _has_diverged, _for_divergence),
    Failure("scf_stalled", "the SCF did not converge", _is_unconverged, _for_stall),
    Failure(
        "too_few_bands",
        "the highest band is occupied",
        _lacks_bands,
        lambda _, outcome: [Remedy(_more_bands(outcome))] * 3,
    ),
    Failure("refused", "pw.x refused its input", lambda outcome: outcome.stopped_in(r"\S+")),
    Failure(
        "killed",
        "pw.x was killed",
        _was_killed,
        # The kernel says nothing when it kills for memory, so the second time that is assumed.
        lambda *_: [Remedy(forget="density"), Remedy(LESS_MEMORY, "all", frugal=True)],
        transient=True,
    ),
    Failure(
        "bfgs_failed",
        "pw.x's optimiser gave up",
        lambda outcome: bool(outcome.report and outcome.says(r"End of (BFGS|damped)|bfgs failed")),
        _for_optimiser,
    ),
    Failure(
        "cut_short",
        "pw.x's output is cut short",
        lambda _: True,
        lambda *_: [Remedy(forget="all")],
        transient=True,
    ),
)


def diagnose(outcome: Outcome) -> Failure | None:
    """Why a run is not done."""
    return None if outcome.done else next(f for f in FAILURES if f.applies(outcome))
