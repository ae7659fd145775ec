"""One slab in the formats of several programs."""

import io
from pathlib import Path

import ase.io
from ase.constraints import FixAtoms
from ase.units import create_units
from support import adslab, fixed_indices

SLAB = adslab(cell="2x1", layers=4)
SLAB.set_constraint(FixAtoms([0, 1, 2]))  # not what would be inferred
BOHR = create_units("2006")["Bohr"]  # pw.x's


def text_of(file_format, atoms=SLAB):
    files = {"pseudopotentials": {symbol: f"{symbol}.upf" for symbol in atoms.symbols}}
    text = io.StringIO()
    ase.io.write(text, atoms, format=file_format, **files if file_format == "espresso-in" else {})
    return text.getvalue()


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return name


def pw_output(first, *later, force=0.0):
    """The lines of pw.x's log that give geometries, energies and forces (in Ry/bohr)."""

    def numbers(row):
        return " ".join(f"{value:.7f}" for value in row)

    results = ["!    total energy = -10.0 Ry", "Forces acting on atoms (cartesian axes):", ""]
    results += [f"atom {n} type 1 force = 0 0 {force}" for n in range(len(first))]
    lines = ["Program PWSCF v.7.5", f"number of atoms/cell = {len(first)}"]
    lines += [f"celldm(1)= {1 / BOHR}", "crystal axes:"]
    lines += [f"a({n}) = ( {numbers(row)} )" for n, row in enumerate(first.cell, 1)]
    lines += ["site n. atom positions (alat units)"]
    lines += [f"{a.index} {a.symbol} tau( {a.index}) = ( {numbers(a.position)} )" for a in first]
    lines += results
    for atoms in later:
        flags = dict.fromkeys(fixed_indices(atoms), "0 0 0")
        lines += ["ATOMIC_POSITIONS (angstrom)"]
        lines += [f"{a.symbol} {numbers(a.position)} {flags.get(a.index, '')}" for a in atoms]
        lines += results
    return "\n".join(lines) + "\n"
