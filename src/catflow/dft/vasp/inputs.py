"""VASP's input files. They need neither pymatgen nor a licence."""

from dataclasses import dataclass
from io import StringIO
from pathlib import Path

from ase import Atoms
from ase.constraints import FixAtoms

from catflow.core.errors import require_positive
from catflow.dft.vasp.calculation import Calculation, poscar_order
from catflow.dft.vasp.tags import Tags, incar_text
from catflow.structures.system import System


@dataclass(frozen=True)
class Relaxation:
    """When VASP's optimiser stops. The defaults are OC20's."""

    fmax: float = 0.03  # eV/Å
    max_steps: int = 200

    def __post_init__(self) -> None:
        require_positive(self, "fmax", "max_steps")


def incar_tags(calculation: Calculation, relaxation: Relaxation | None) -> Tags:
    """The INCAR of a single point or a relaxation."""
    task: Tags = {"NSW": 0, "NELM": calculation.settings.single_point_nelm}
    if relaxation:
        task = {"NSW": relaxation.max_steps, "EDIFFG": -relaxation.fmax}
    return task | calculation.incar | {"LWAVE": False, "LCHARG": False}


def input_files(
    system: System,
    calculation: Calculation,
    relaxation: Relaxation | None = None,
    changes: Tags | None = None,
) -> dict[str, str]:
    """The text of each file, by name, for a single point or a relaxation."""
    return {
        "INCAR": incar_text(incar_tags(calculation, relaxation) | (changes or {})),
        "KPOINTS": "catflow\n0\nMonkhorst-Pack\n{} {} {}\n0 0 0\n".format(*calculation.mesh),
        "POSCAR": _poscar(system, calculation),
        "POTCAR.spec": "".join(f"{name}\n" for name in calculation.potcars.values()),
    }


def write_files(folder: Path, files: dict[str, str]) -> None:
    """Write what `input_files` gave."""
    for name, text in files.items():
        (folder / name).write_text(text)


def _poscar(system: System, calculation: Calculation) -> str:
    from ase.io.vasp import write_vasp

    order = poscar_order(system, calculation.potcars)
    atoms = Atoms(system.numbers[order], system.positions[order], cell=calculation.cell, pbc=True)
    if system.fixed.any():
        atoms.set_constraint(FixAtoms(mask=system.fixed[order]))
    text = StringIO()
    write_vasp(text, atoms)
    return text.getvalue()
