"""What can be trusted in a vasprun.xml, which may have been cut short."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pymatgen.io.vasp import Vasprun

from catflow.dft.vasp.calculation import Calculation
from catflow.dft.vasp.tags import Tags

# Tags of the Hamiltonian that VASP reports as it used them, with the value of one that is not set.
REPORTED = {
    **dict.fromkeys(["ENCUT", "GGA", "PREC", "ISMEAR", "SIGMA", "ISPIN", "ISYM"]),
    **dict.fromkeys(["LREAL", "LASPH", "LDIPOL", "LDAU", "LHFCALC"], False),
}


@dataclass(frozen=True)
class Step:
    """An ionic step, in POSCAR's atom order."""

    energy: float  # eV, the free energy
    forces: np.ndarray  # (n, 3) in eV/Å
    positions: np.ndarray  # (n, 3) in Å
    scf_iterations: int
    converged: bool  # its SCF


@dataclass(frozen=True)
class Run:
    """One start of VASP."""

    version: str
    parameters: Tags
    mesh: tuple[int, ...]
    is_monkhorst_pack: bool
    potcars: list[str]
    steps: list[Step]  # those that were written to their end


def read_run(path: Path) -> Run | None:
    """The run in a vasprun.xml, or None if there is not one whole ionic step."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of truncation and of convergence
            run = Vasprun(
                path,
                parse_dos=False,
                parse_eigen=False,
                parse_potcar_file=False,
                exception_on_bad_xml=False,
            )
        return _run(run) if run.ionic_steps else None
    except Exception:  # pymatgen has no one error for a file that is damaged or lacks its parts
        return None


def _run(run: Vasprun) -> Run:
    return Run(
        version=run.vasp_version,
        parameters={**run.parameters, "ENCUT": run.parameters["ENMAX"]},
        mesh=tuple(map(int, run.kpoints.kpts[0])),
        is_monkhorst_pack=run.kpoints.style.name == "Monkhorst",
        potcars=[title.split()[1] for title in run.potcar_symbols],
        steps=[_step(step, dict(run.parameters)) for step in run.ionic_steps],
    )


def departures(run: Run, calculation: Calculation) -> list[str]:
    """How the Hamiltonian that VASP says it used differs from the planned one."""
    found = [
        f"{name} was {run.parameters[name]}, not {planned}"
        for name, default in REPORTED.items()
        if (planned := calculation.incar.get(name, default)) is not None
        and name in run.parameters
        and not _agree(name, run.parameters[name], planned)
    ]
    if run.mesh != calculation.mesh:
        found.append(f"the mesh was {run.mesh}, not {calculation.mesh}")
    elif not run.is_monkhorst_pack and any(count % 2 == 0 for count in run.mesh):
        found.append("the mesh was not Monkhorst-Pack")
    if run.potcars != list(calculation.potcars.values()):
        found.append(f"the POTCARs were {' '.join(run.potcars)}")
    return found


def _agree(name: str, used: Any, planned: Any) -> bool:
    if name == "LREAL":  # Auto and On are reported as true
        return bool(used) == bool(planned)
    if name == "PREC":  # VASP goes by the first letter, and reports six
        return str(used)[:1].upper() == str(planned)[:1].upper()
    if isinstance(used, str) or isinstance(planned, str):
        return str(used).upper() == str(planned).upper()
    return abs(used - planned) < 1e-6


def _step(step: dict[str, Any], parameters: Tags) -> Step:
    energies = [iteration["e_fr_energy"] for iteration in step["electronic_steps"]]
    # Only e_fr_energy is safe here: VASP 5 mislabels the other two energies of an ionic step.
    energy, positions = step["e_fr_energy"], step["structure"].cart_coords
    forces = np.array(step["forces"], float).reshape(positions.shape)
    converged = (
        2 <= len(energies) < parameters["NELM"]
        # A STOPCAR ends the loop early, with nothing else in this file to show for it.
        and abs(energies[-1] - energies[-2]) < 10 * max(parameters["EDIFF"], 1e-8)
        and np.isfinite([energy, *forces.flat, *positions.flat]).all()
    )
    return Step(energy, forces, positions, len(energies), bool(converged))
