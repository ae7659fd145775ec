"""XYZ, CIF and pw.x's files: ASE's readers, kept from what they would get wrong in silence."""

import io
import re
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Any, TextIO

import numpy as np
from ase import Atoms
from ase.data import atomic_numbers, chemical_symbols

from catflow.core.errors import InputError
from catflow.structures.checks import require_size, require_whole_atoms
from catflow.structures.convert import ALL_FREE

ELEMENTS = {"D": "H", "T": "H", **{str(z): symbol for z, symbol in enumerate(chemical_symbols)}}


def read_xyz(file: TextIO) -> Iterator[Atoms]:
    """Frame by frame. ASE alone would stop at a blank line, and believe any count of atoms."""
    from ase.io.extxyz import read_extxyz

    for frame in _xyz_frames(file):
        yield from read_extxyz(io.StringIO(frame), 0)


def read_cif(file: TextIO) -> Iterator[Atoms]:
    """Each block that has a structure."""
    from ase.io.cif import parse_cif

    return (_cif_atoms(block) for block in parse_cif(file) if block.has_structure())


def read_pw_input(file: TextIO) -> Iterator[Atoms]:
    """The structure, with `if_pos` as its constraints."""
    from ase.io.espresso import read_espresso_in

    text = file.read()
    if re.search(r"(?im)^[^!#\n]*\bibrav\s*=\s*-?[1-9]", text):
        raise InputError("ASE reads only ibrav=0, with CELL_PARAMETERS; give pw.x's output instead")
    uncommented = re.sub(r"(?m)[ \t][!#][^'\"\n]*$", "", text)
    try:
        atoms = read_espresso_in(io.StringIO(uncommented))
    except StopIteration:
        raise InputError("a card has fewer lines than nat or ntyp says") from None
    if not atoms.constraints and re.search(r"(?m)^[ \t]*[A-Za-z]\S*([ \t]+\S+){3}(\s+1){3}", text):
        atoms.info[ALL_FREE] = True
    if re.search(r"(?i)starting_magnetization\s*\(\s*\d+\s*\)\s*=\s*-", uncommented):
        atoms.set_initial_magnetic_moments(_pw_spins(uncommented, atoms))
    yield atoms


def read_pw_output(file: TextIO) -> Iterator[Atoms]:
    """Each geometry that has an energy, or else the first.

    pw.x prints `if_pos` only with the geometries that follow the first.
    """
    from ase.io.espresso import read_espresso_out

    frames = list(read_espresso_out(file, slice(None), results_required=False))
    for following, frame in pairwise(reversed(frames)):
        if not frame.constraints and list(frame.numbers) == list(following.numbers):
            frame.constraints = following.constraints
    yield from [frame for frame in frames if "energy" in frame.calc.results] or frames[:1]


def _pw_spins(text: str, atoms: Atoms) -> list[float]:
    """The sign of each atom's species. ASE gives Ni1 and Ni2 both the value of the last."""
    from ase.io import espresso

    namelists, cards = espresso.read_fortran_namelist(io.StringIO(text))
    keys = {key.replace(" ", ""): value for key, value in namelists["system"].items()}
    signs = {
        label.lower(): np.sign(keys.get(f"starting_magnetization({number})", 0.0))
        for number, (label, *_) in enumerate(espresso.get_atomic_species(cards, keys["ntyp"]), 1)
    }
    rows = espresso.get_atomic_positions(cards, len(atoms), atoms.cell, alat=1.0)
    return [signs[label.lower()] for label, *_ in rows]


def _cif_atoms(block: Any) -> Atoms:
    sites = block.get_unsymmetrized_structure()
    require_size(len(sites))
    require_whole_atoms(zip(sites.symbols, block.get("_atom_site_occupancy", ()), strict=False))
    is_crystal = sites.cell.rank == 3
    # Applying a symmetry takes ASE a time quadratic in the sites, even if it is only P1.
    if is_crystal and block.get_spacegroup(subtrans_included=True).nsymop > 1:
        sites = block.get_atoms()
    return Atoms(sites.numbers, sites.positions, cell=sites.cell, pbc=is_crystal)


def _xyz_frames(file: TextIO) -> Iterator[str]:
    frame: list[str] = []
    for line in filter(str.strip, file):
        if line.lstrip().startswith("VEC"):  # an old way to give the cell, after the atoms
            frame.append(line)
            continue
        if not line.strip().isdecimal():
            raise ValueError(f"expected a number of atoms, not {line.strip()[:40]!r}")
        if frame:
            yield "".join(frame)
        require_size(count := int(line))
        frame = [line, *islice(file, count + 1)]
        if len(frame) < count + 2:
            raise ValueError(f"it ends within a structure of {count} atoms")
        if "Properties" not in frame[1]:
            frame[2:] = _plain_atoms(frame[1], frame[2:])
    if frame:
        yield "".join(frame)


def _plain_atoms(comment: str, lines: list[str]) -> list[str]:
    """With a symbol for an atomic number, an isotope or a numbered label such as H1."""
    rows = [line.split() for line in lines]
    for row in rows:
        if len(row) < 4:
            raise ValueError(f"expected an element and three coordinates, not {' '.join(row)!r}")
        # LAMMPS numbers its types, other programs their atoms, and PDB's CD1 is a carbon.
        is_unclear = row[0].isdecimal() and (len(row) > 4 or "Timestep" in comment)
        if is_unclear or re.fullmatch(r"[A-Z]{2}\d+", row[0]):
            raise ValueError(f"it is not clear which element {row[0]!r} is; give its symbol")
        label = row[0].rstrip("0123456789_-").capitalize() or row[0]
        row[0] = ELEMENTS.get(label, label)
        if row[0] not in atomic_numbers:
            raise ValueError(f"{label!r} is no element")
    # GAMESS has the nuclear charge before the coordinates, and Gaussian a flag for frozen atoms.
    before = (rf"0|-1|{atomic_numbers[row[0]]}(\.0*)?" for row in rows)
    if rows and all(
        len(row) > 4 and re.fullmatch(p, row[1]) for p, row in zip(before, rows, strict=True)
    ):
        raise ValueError(
            "its first column of numbers may be x, a charge or a flag; give only x y z"
        )
    return [" ".join(row) + "\n" for row in rows]
