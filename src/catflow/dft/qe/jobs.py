"""pw.x runs as custodian's jobs: a single point, and a relaxation."""

import math
import shutil
from abc import abstractmethod
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from ase.units import Bohr, Ry
from custodian.custodian import Job

from catflow.core import programs
from catflow.core.allocation import seconds_left
from catflow.core.hashing import digest
from catflow.dft.interface import Correction, DFTResult
from catflow.dft.qe.calculation import Calculation
from catflow.dft.qe.failures import Outcome, Remedy, is_hopeless, scf_errors
from catflow.dft.qe.folder import Folder, read_note, write_note
from catflow.dft.qe.inputs import keywords, write_input
from catflow.dft.qe.outputs import Report, read_report
from catflow.dft.qe.pseudopotentials import verify
from catflow.dft.qe.run import execute
from catflow.structures.geometry import max_force
from catflow.structures.system import System

TIME_TO_SAVE = 600  # seconds before the job's end at which pw.x stops, or a tenth of the time left
STEP_CONV_THR = 1e-6  # Ry; with a looser SCF, the noise in the forces is as large as `fmax`


class PWJob(Job):
    """What both kinds share. The remedies in force are kept in the folder, for a later job."""

    def __init__(self, system: System, calculation: Calculation, path: Path) -> None:
        self.system, self.calculation, self.folder = system, calculation, Folder(path)
        self.task = digest(self.name, calculation.hamiltonian, system.geometry_hash, system.fixed)
        self.changes: dict[str, Any] = {}
        self.frugal = False
        self.corrections: list[Correction] = []
        self.outcome: Outcome | None = None  # of the last run, until a handler has dealt with it

    @property
    def keywords(self) -> dict[str, Any]:
        """The preset's, as the remedies have changed them."""
        return keywords(self.calculation) | self.changes

    def setup(self, directory: str = "./") -> None:
        """Take over what an earlier job with the same settings left in the folder."""
        verify(self.calculation.pseudopotentials.values(), programs.require("sssp"))
        note = read_note(self.folder.recovery)
        if note.get("calculation") != self._calculation_hash:
            self.folder.forget_all()
        else:
            self.changes, self.frugal = note["changes"], note["frugal"]
            if note["task"] == self.task:
                self.corrections = note["corrections"]
            else:
                self.folder.forget_optimiser()
        self._save()

    def run(self, directory: str = "./") -> None:
        """Run pw.x to its end. Custodian's own monitoring would sleep through short runs."""
        self.folder.make_way()
        system, own = self.start()
        if self.folder.has_density:
            own |= {"startingpot": "file"}
        if (left := seconds_left()) is not None:
            own |= {"max_seconds": max(0.9 * left, left - TIME_TO_SAVE, 1e-3)}
        pseudo_dir = programs.require("sssp")
        write_input(self.folder.input, system, self.calculation, pseudo_dir, own | self.changes)
        status = execute(self.folder, self.calculation.kpoints, self.watch, self.frugal)
        report = read_report(self.folder.xml)
        self.take(report)
        free = shutil.disk_usage(self.folder.path).free
        self.outcome = Outcome(status, self.folder.read_log(), report, self.is_done, free)

    def postprocess(self, directory: str = "./") -> None:
        """Keep the XML file."""
        if self.folder.xml.exists():
            self.folder.xml.replace(self.folder.kept_xml)

    def watch(self) -> None:
        """Stop an SCF that is getting nowhere."""
        if self.calculation.settings.recovery and is_hopeless(scf_errors(self.folder.read_log())):
            self.folder.ask_to_stop()

    def apply(self, remedy: Remedy) -> None:
        """Prepare the next run."""
        self.changes |= remedy.changes
        self.frugal |= remedy.frugal
        if remedy.forget != "nothing":
            getattr(self.folder, f"forget_{remedy.forget}")()

    def record(self, failure: str, remedy: str) -> None:
        """Add a correction, which outlives this process."""
        self.corrections.append({"failure": failure, "remedy": remedy})
        self._save()

    def as_dict(self) -> dict[str, Any]:
        """For custodian's log."""
        return {"name": self.name, "structure": self.system.id}

    @abstractmethod
    def start(self) -> tuple[System, dict[str, Any]]:
        """The geometry from which the next run starts, and its own keywords."""

    @abstractmethod
    def take(self, report: Report | None) -> None:
        """Keep what can be used of pw.x's results."""

    @property
    @abstractmethod
    def is_done(self) -> bool:
        """Whether there is a result."""

    @property
    @abstractmethod
    def result(self) -> DFTResult:
        """That of a job which is done."""

    @property
    def _calculation_hash(self) -> str:
        return digest(self.calculation.hamiltonian, self.calculation.settings.convergence)

    def _save(self) -> None:
        write_note(
            self.folder.recovery,
            calculation=self._calculation_hash,
            task=self.task,
            changes=self.changes,
            frugal=self.frugal,
            corrections=self.corrections,
        )


class SinglePointJob(PWJob):
    """One SCF."""

    def __init__(self, system: System, calculation: Calculation, path: Path, is_step: bool) -> None:
        super().__init__(system, calculation, path)
        self.is_step = is_step  # of a relaxation, which needs its forces precise
        self.found: DFTResult | None = None

    def start(self) -> tuple[System, dict[str, Any]]:
        """An earlier run's XML file must not pass for this one's."""
        self.folder.xml.unlink(missing_ok=True)
        is_loose = self.is_step and self.keywords["conv_thr"] > STEP_CONV_THR
        return self.system, {"conv_thr": STEP_CONV_THR} if is_loose else {}

    def take(self, report: Report | None) -> None:
        """Keep a converged energy."""
        if report and report.converged and not report.lacks_bands:
            self.found = report.converged[0]

    @property
    def is_done(self) -> bool:
        """Whether the SCF has converged."""
        return self.found is not None

    @property
    def result(self) -> DFTResult:
        """With the positions that were given, to the last bit."""
        assert self.found
        return replace(self.found, positions=self.system.positions, corrections=self.corrections)


class RelaxJob(PWJob):
    """pw.x's BFGS, which is stopped from outside: it tests force components, and not norms."""

    def __init__(
        self, system: System, calculation: Calculation, path: Path, fmax: float, max_steps: int
    ) -> None:
        super().__init__(system, calculation, path)
        self.fmax, self.max_steps = fmax, max_steps
        note = read_note(self.folder.steps)
        self.steps = [_step(**step) for step in note["steps"]] if self._is_own(note) else []
        self._last_read = 0

    def start(self) -> tuple[System, dict[str, Any]]:
        """Where pw.x's optimiser was, or else at the lowest geometry so far."""
        own = {
            "calculation": "relax",
            "nstep": self.max_steps + 1,
            "forc_conv_thr": self.fmax / math.sqrt(3) * Bohr / Ry,
            "etot_conv_thr": 1.0,
        }
        if not self.steps:
            self.folder.xml.unlink(missing_ok=True)
            return self.system, own
        report = read_report(self.folder.xml)
        if report and not report.lacks_bands and self.folder.has_optimiser:
            own["restart_mode"] = "restart"  # it takes the positions from its own files
        else:
            self.folder.xml.unlink(missing_ok=True)
        return self.system.at(min(self.steps, key=lambda step: step.energy).positions), own

    def watch(self) -> None:
        """pw.x rewrites its XML file after every step."""
        super().watch()
        written = self.folder.xml.stat().st_mtime_ns if self.folder.xml.exists() else 0
        if written != self._last_read and (report := read_report(self.folder.xml)):
            self._last_read = written
            self.take(report)
            if self.is_done or report.lacks_bands:
                self.folder.ask_to_stop()

    def take(self, report: Report | None) -> None:
        """Keep the steps that are new, up to the first that ends the relaxation."""
        if not report or report.lacks_bands:
            return
        known = {step.energy for step in self.steps}
        for step in report.converged:
            if step.energy not in known and not self.is_done:
                self.steps.append(replace(step, corrections=list(self.corrections)))
                write_note(self.folder.steps, task=self.task, steps=list(map(asdict, self.steps)))

    @property
    def is_done(self) -> bool:
        """Whether the last geometry passes, or the steps are used up."""
        return bool(self.steps) and (
            len(self.steps) >= self.max_steps
            or max_force(self.steps[-1].forces, self.system.fixed) < self.fmax
        )

    @property
    def result(self) -> DFTResult:
        """The last geometry that was evaluated, with the SCF iterations of all."""
        last, system = self.steps[-1], self.system
        return replace(
            last,
            positions=np.where(system.fixed[:, None], system.positions, last.positions),
            scf_iterations=sum(step.scf_iterations for step in self.steps),
            evaluations=len(self.steps),
            start_energy=self.steps[0].energy,
            start_fmax=max_force(self.steps[0].forces, system.fixed),
        )

    def _is_own(self, note: dict[str, Any]) -> bool:
        return note.get("task") == self.task


def _step(forces: list[list[float]], positions: list[list[float]], **rest: Any) -> DFTResult:
    return DFTResult(forces=np.array(forces), positions=np.array(positions), **rest)
