"""VASP's failures by name, and custodian handlers whose remedies leave the Hamiltonian alone.

custodian's own VASP handlers are not used, since they change ISMEAR, SIGMA, LREAL, PREC, the mesh
and even the cell. Only their table of VASP's messages is.
"""

import re
from pathlib import Path
from typing import Any, NamedTuple

from custodian.custodian import ErrorHandler
from custodian.utils import backup
from custodian.vasp.handlers import VaspErrorHandler

from catflow.core.allocation import seconds_left
from catflow.dft.vasp.inputs import incar_tags, write_files
from catflow.dft.vasp.outputs import Run
from catflow.dft.vasp.progress import OUTPUTS, Progress
from catflow.dft.vasp.tags import Tags

WALL_TIME_MARGIN = 60.0  # seconds before the queue's deadline at which VASP is stopped
STALLED_STEPS = 3  # ionic steps in a row without a converged SCF, after which VASP is stopped
MORE_BANDS = 1.2  # NBANDS in a remedy is a factor


class Failure(NamedTuple):
    """What went wrong, the messages that show it, and the tags to try, one set after another."""

    meaning: str
    messages: list[str]
    remedies: list[Tags]
    transient: bool = False


def _messages(*errors: str) -> list[str]:
    return [message for error in errors for message in VaspErrorHandler.error_msgs.get(error, [])]


# The first whose message is in the log wins, so causes stand before their symptoms.
FAILURES = {
    "wall_time": Failure("the job's time ran out", [], [], transient=True),
    "disk_full": Failure(
        "the disk is full", ["No space left on device", "Disk quota exceeded"], [], transient=True
    ),
    "out_of_memory": Failure(
        "VASP ran out of memory",
        [
            *("oom-kill", "oom_kill", "Out Of Memory"),  # Slurm
            *("signal 9 (Killed)", "KILLED BY SIGNAL: 9"),  # mpirun, when the kernel kills a rank
            *("insufficient virtual memory", "Cannot allocate", "would exceed memory limit"),
        ],
        [{"KPAR": 1}],
        transient=True,
    ),
    "bad_input": Failure("VASP could not read its input", _messages("read_error"), []),
    "bad_restart": Failure("VASP could not read the WAVECAR", _messages("coef"), [{}]),
    "too_few_bands": Failure(
        "there were too few bands",
        _messages("too_few_bands", "nbands_not_sufficient"),
        [{"NBANDS": MORE_BANDS}] * 2,
    ),
    "projectors": Failure(
        "the real-space projectors failed; LREAL=false would avoid that, and change the energy",
        _messages("rspher", "real_optlay", "nicht_konv"),
        [],
    ),
    "line_search": Failure(
        "the optimiser's line search failed",
        ["ZBRENT: fatal"],  # custodian lacks "fatal error: bracketing interval incorrect"
        [{"EDIFF": 1e-6, "NELMIN": 8}, {"IBRION": 1}],
    ),
    "diagonalisation": Failure(
        "the diagonalisation failed",
        _messages("edddav", "zheev", "eddiag", "zpotrf", "pssyevx", "pdsyevx", "grad_not_orth"),
        [{"ALGO": "Normal", "LSCALAPACK": False}, {"ALGO": "All"}],
    ),
    "scf_stalled": Failure(
        "the SCF did not converge",
        [],
        [
            {"NELM": 300, "AMIX": 0.1, "BMIX": 0.01, "AMIN": 0.01, "AMIX_MAG": 0.4},
            {"AMIX": 0.02, "BMIX": 0.0001, "AMIX_MAG": 0.08, "BMIX_MAG": 0.0001},
            {"ALGO": "All"},
        ],
    ),
    "killed": Failure("VASP ended before it had finished", [], [{}], transient=True),
}
MAX_CORRECTIONS = sum(len(failure.remedies) for failure in FAILURES.values())


def seconds_for_vasp() -> float | None:
    """How long VASP may still run, if the job has a deadline."""
    left = seconds_left()
    return None if left is None else left - WALL_TIME_MARGIN


def is_out_of_time() -> bool:
    """Whether the job is too near its deadline to run VASP."""
    return (left := seconds_for_vasp()) is not None and left <= 0


def diagnose(progress: Progress, run: Run | None) -> tuple[str, str]:
    """The failure of a run that gave no result, and the line of its log that shows it, if any."""
    if is_out_of_time():
        return "wall_time", ""
    lines = [
        line.strip()
        for name in ("vasp.out", "std_err.txt")
        for line in _text(progress.folder / name).splitlines()
        if line.strip()
    ]
    for name, failure in FAILURES.items():
        for line in lines:
            if any(message in line for message in failure.messages):
                return name, line
    if run and (progress.lacks_start(run) or not run.steps[-1].converged):
        return "scf_stalled", ""
    return "killed", lines[-1] if lines else ""


class _Handler(ErrorHandler):
    def __init__(self, progress: Progress) -> None:
        self.progress = progress

    def as_dict(self) -> dict[str, Any]:
        """For custodian.json, which has no use for the structure."""
        return {"name": type(self).__name__}


class Recovery(_Handler):
    """Once VASP has ended without a result: take the next remedy, or raise a `DFTError`."""

    def check(self, directory: str = "./") -> bool:
        self.run = self.progress.read()
        return self.progress.result(self.run) is None

    def correct(self, directory: str = "./") -> dict[str, Any]:
        progress, journal = self.progress, self.progress.journal
        name, line = diagnose(progress, self.run)
        failure = FAILURES[name]
        tried = sum(correction["failure"] == name for correction in journal.corrections)
        tags = self._fitted(failure.remedies[tried]) if tried < len(failure.remedies) else None
        if tags is None:
            message = f"{failure.meaning} ({line[:200]})" if line else failure.meaning
            raise progress.error(name, message, failure.transient)
        remedy = " ".join(f"{tag}={value}" for tag, value in tags.items()) or "restarted"
        journal.tags |= tags
        journal.corrections.append({"failure": name, "remedy": remedy})
        backup(["INCAR", "POSCAR", *OUTPUTS], directory=str(progress.folder))
        write_files(progress.folder, progress.next_start(self.run))
        return {"errors": [name], "actions": [remedy]}

    def _fitted(self, remedy: Tags) -> Tags | None:
        """The remedy for this run: it never loosens the user's limits."""
        progress, tags = self.progress, dict(remedy)
        own = incar_tags(progress.calculation, progress.relaxation) | progress.journal.tags
        for name, stricter in (("EDIFF", min), ("NELM", max), ("NELMIN", max)):
            if name in tags and name in own:
                tags[name] = stricter(tags[name], own[name])
        if "NBANDS" in tags:
            used = re.search(r"NBANDS=\s*(\d+)", _text(progress.folder / "OUTCAR"))
            if not (bands := int(used[1]) if used else own.get("NBANDS")):
                return None
            tags["NBANDS"] = max(round(bands * tags["NBANDS"]), bands + 4)
        return tags


class StallMonitor(_Handler):
    """Stop a relaxation that moves on from unconverged SCFs. `Recovery` follows."""

    is_monitor = True

    def check(self, directory: str = "./") -> bool:
        run = self.progress.read()
        if run is None or self.progress.result(run):
            return False
        recent = [step.converged for step in run.steps[-STALLED_STEPS:]]
        return self.progress.lacks_start(run) or recent == [False] * STALLED_STEPS

    def correct(self, directory: str = "./") -> dict[str, Any]:
        return {"errors": ["scf_stalled"], "actions": ["stopped"]}


def _text(path: Path) -> str:
    return path.read_text(errors="replace") if path.exists() else ""
