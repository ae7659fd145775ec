"""How far the job in a folder has got, over all the times that VASP was started for it."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

from catflow.core.allocation import kpoint_pools, launcher, ranks
from catflow.core.hashing import digest
from catflow.core.paths import replacing
from catflow.dft.interface import Correction, DFTError, DFTResult
from catflow.dft.vasp.calculation import Calculation, poscar_order
from catflow.dft.vasp.inputs import Relaxation, input_files
from catflow.dft.vasp.outputs import Run, departures, read_run
from catflow.dft.vasp.tags import Tags
from catflow.structures.geometry import displacement, max_force
from catflow.structures.system import System

JOURNAL = "progress.json"
OUTPUTS = ("vasprun.xml", "OUTCAR", "OSZICAR", "CONTCAR", "vasp.out", "std_err.txt", "STOPCAR")
SAME_PLACE = 1e-4  # Å; vasprun.xml has eight decimals of each fractional coordinate


@dataclass
class Journal:
    """What outlives a start of VASP."""

    job: str = ""  # a hash of the geometry, the settings and the kind of run
    last: DFTResult | None = None  # the last step that can be trusted, from earlier starts
    tags: Tags = field(default_factory=dict)  # what the remedies have changed
    corrections: list[Correction] = field(default_factory=list)
    running: bool = False  # still true in the next process, if this one is killed
    density: str | None = None  # what the WAVECAR belongs to, once VASP has finished writing it


class Progress:
    """One single point or relaxation. The folder's vasprun.xml adds to what the journal holds."""

    def __init__(
        self,
        system: System,
        calculation: Calculation,
        folder: Path,
        relaxation: Relaxation | None,
        keep_density: bool,
    ) -> None:
        self.system, self.calculation, self.folder = system, calculation, folder
        self.relaxation, self.keep_density = relaxation, keep_density
        self._density = digest(calculation.hamiltonian, np.sort(system.numbers))
        settings = (calculation.hamiltonian, calculation.settings.convergence)
        job = digest(system.geometry_hash, system.fixed, settings, bool(relaxation))
        self.journal = _load(folder / JOURNAL)
        if self.journal.job != job:
            self._remove(*OUTPUTS)
            # The remedies that led to a density are likely to be needed at the next geometry too.
            is_sequel = self.journal.density == self._density
            tags = self.journal.tags if is_sequel else {}
            self.journal = Journal(job, tags=tags, density=self.journal.density)

    def read(self) -> Run | None:
        """The latest start of VASP. Raises if it did not compute what it was asked to."""
        run = read_run(self.folder / "vasprun.xml")
        if run is None:
            return None
        problems = departures(run, self.calculation)
        if not problems and np.abs(self._moves(run.steps[0].positions)).max() > SAME_PLACE:
            problems = ["the atoms were elsewhere"]
        if problems:
            self._remove("WAVECAR")
            raise self.error("inputs_changed", f"VASP ran other inputs: {'; '.join(problems)}")
        return run

    def latest(self, run: Run | None) -> DFTResult | None:
        """The last step with a converged SCF, of `run` or else of the starts before it."""
        earlier = self.journal.last
        if run is None or self.lacks_start(run) or not any(step.converged for step in run.steps):
            return earlier
        last = max(index for index, step in enumerate(run.steps) if step.converged)
        steps, start = run.steps[: last + 1], self._start()
        moves = self._moves(steps[-1].positions) if last else 0.0
        before = earlier or self._before_first(run)
        return replace(
            before,
            energy=steps[-1].energy,
            forces=self._in_input_order(steps[-1].forces),
            positions=np.where(start.fixed[:, None], start.positions, start.positions + moves),
            scf_iterations=before.scf_iterations + sum(step.scf_iterations for step in steps),
            version=run.version,
            evaluations=before.evaluations + len(steps),
        )

    def lacks_start(self, run: Run) -> bool:
        """Whether the SCF at the first geometry failed. VASP moves on, but we need that energy."""
        return self.journal.last is None and not run.steps[0].converged

    def result(self, run: Run | None) -> DFTResult | None:
        """The result, unless VASP has more to do."""
        latest, goal = self.latest(run), self.relaxation
        if latest is None or (
            goal
            and latest.evaluations < goal.max_steps
            and max_force(latest.forces, self.system.fixed) > goal.fmax
        ):
            return None
        return replace(latest, corrections=list(self.journal.corrections))

    def next_start(self, run: Run | None) -> dict[str, str]:
        """Take over what `run` achieved, clear the folder, and give the inputs that go on."""
        journal, goal = self.journal, self.relaxation
        journal.last = self.latest(run)
        has_density = journal.density == self._density and (self.folder / "WAVECAR").exists()
        self._remove(*OUTPUTS, *(() if has_density else ("WAVECAR", "CHGCAR")))
        journal.running, journal.density = True, None
        self.save()
        if goal and journal.last:
            goal = replace(goal, max_steps=goal.max_steps - journal.last.evaluations)
        tags: Tags = {"LWAVE": self.keep_density, "ISTART": int(has_density)}
        if launcher() and "KPAR" not in self.calculation.incar:
            tags["KPAR"] = kpoint_pools(ranks(), self.calculation.kpoints)
        return input_files(self._start(), self.calculation, goal, tags | journal.tags)

    def finish(self, wrote_density: bool) -> None:
        """Note that VASP no longer runs."""
        self.journal.running = False
        self.journal.density = self._density if wrote_density else None
        self.save()

    def save(self) -> None:
        """Write the journal, wholly or not at all."""
        with replacing(self.folder / JOURNAL) as scratch:
            scratch.write_text(json.dumps(asdict(self.journal), default=np.ndarray.tolist))

    def error(self, failure: str, message: str, transient: bool = False) -> DFTError:
        """A failure, with the corrections that came before it."""
        return DFTError(failure, message, transient, self.journal.corrections)

    def _before_first(self, run: Run) -> DFTResult:
        """The first geometry, with nothing counted yet."""
        energy, forces = run.steps[0].energy, self._in_input_order(run.steps[0].forces)
        first = DFTResult(energy, forces, self.system.positions, 0, run.version, evaluations=0)
        if self.relaxation is None:
            return first
        return replace(first, start_energy=energy, start_fmax=max_force(forces, self.system.fixed))

    def _start(self) -> System:
        last = self.journal.last
        return self.system.at(last.positions) if last else self.system

    def _moves(self, positions: np.ndarray) -> np.ndarray:
        """From where VASP started (n, 3). It wraps atoms into its cell, and this undoes that."""
        start = replace(self._start(), cell=self.calculation.cell, pbc=np.ones(3, bool))
        return displacement(start, self._in_input_order(positions))

    def _in_input_order(self, rows: np.ndarray) -> np.ndarray:
        return rows[np.argsort(poscar_order(self.system, self.calculation.potcars))]

    def _remove(self, *names: str) -> None:
        for name in names:
            (self.folder / name).unlink(missing_ok=True)


def _load(path: Path) -> Journal:
    try:
        values = json.loads(path.read_text())
        if last := values["last"]:
            arrays = {name: np.array(last[name], float) for name in ("forces", "positions")}
            values["last"] = DFTResult(**last | arrays)
        return Journal(**values)
    except (OSError, LookupError, TypeError, ValueError):
        return Journal()  # absent or damaged, so nothing in the folder is trusted
