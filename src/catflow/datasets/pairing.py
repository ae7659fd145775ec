"""Initial and relaxed geometries that lie in two files, paired by the files' names."""

import logging
import re
from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np
from ase import Atoms
from ase.geometry import find_mic

from catflow.core.errors import InputError
from catflow.datasets.formats import stem_of, suffix_of
from catflow.datasets.readers import read_file
from catflow.structures.convert import REFERENCE
from catflow.structures.geometry import max_force

log = logging.getLogger(__name__)

Role = tuple[object, bool]  # what the files of a pair share, and whether this is the relaxed one
MARKS = {
    **dict.fromkeys(["initial", "init", "start", "unrelaxed"], False),
    **dict.fromkeys(["relaxed", "final", "reference", "ref"], True),
}
PW_SUFFIXES = {"in": False, "pwi": False, "out": True, "pwo": True}
UNRELAXED = 0.2  # eV/Å, far above any force at which a relaxation is stopped
STILL = 1e-3  # Å: a fixed atom moves by no more than the rounding of a file


def pair_files(files: list[Path]) -> dict[Path, Path | None]:
    """Each file that is not another's reference, in order, with its own reference if it has one.

    A program's own pairs come first, so `final/POSCAR` and `final/CONTCAR` are one.
    """
    pairs = _pairs(files, _role_in_a_run)
    used = {*pairs, *pairs.values()}
    pairs |= _pairs([file for file in files if file not in used], _role_by_word)
    references = set(pairs.values())
    return {file: pairs.get(file) for file in files if file not in references}


def with_references(structures: Iterator[Atoms], initial: Path, relaxed: Path) -> Iterator[Atoms]:
    """One structure gets the last geometry of `relaxed`. Several get theirs by id, or in turn."""
    head = list(islice(structures, 2))
    if len(head) == 1:
        last = next(iter(deque(read_file(relaxed), maxlen=1)), None)
        yield _attach(head[0], last, initial, relaxed)
        return
    finals = {str(final.info.get("id", n)): final for n, final in enumerate(read_file(relaxed))}
    for index, atoms in enumerate(chain(head, structures)):
        final = finals.pop(str(atoms.info.get("id", index)), None)
        yield _attach(atoms, final, initial, relaxed)
    if finals:
        raise InputError(f"{relaxed}: its structure {next(iter(finals))} is not in {initial}")


def _pairs(files: list[Path], role: Callable[[Path], Role]) -> dict[Path, Path]:
    groups: dict[object, tuple[list[Path], list[Path]]] = {}
    for file in files:
        key, is_relaxed = role(file)
        groups.setdefault(key, ([], []))[is_relaxed].append(file)
    pairs: dict[Path, Path] = {}
    for initial, relaxed in filter(all, groups.values()):
        if len(relaxed) > 1:
            raise InputError(
                f"{initial[0]}: by name, both {relaxed[0]} and {relaxed[1]} are its reference"
            )
        pairs |= dict.fromkeys(initial, relaxed[0])
    return pairs


def _role_in_a_run(path: Path) -> Role:
    """POSCAR and CONTCAR, `X.in` and `X.out`, or `X.pwi` and `X.pwo`."""
    name, suffix = stem_of(path).lower(), suffix_of(path)
    if suffix in PW_SUFFIXES:
        return (path.parent, name, "pw.x"), PW_SUFFIXES[suffix]
    return (path.parent, name.replace("contcar", "poscar"), suffix), "contcar" in name


def _role_by_word(path: Path) -> Role:
    """One of `MARKS` is a word of the file's name, or its folder's whole name."""
    folder = path.parent.name.lower()
    words = re.split(r"[\s_.-]+", stem_of(path).lower().replace("contcar", "poscar"))
    place = path.parent.parent if folder in MARKS else path.parent
    is_relaxed = any(MARKS.get(word) for word in (folder, *words))
    return (place, *(word for word in words if word not in MARKS)), is_relaxed


def _attach(atoms: Atoms, final: Atoms | None, initial: Path, relaxed: Path) -> Atoms:
    if final is None:
        raise InputError(f"{relaxed}: it lacks a reference for a structure of {initial}")
    if problem := _mismatch(atoms, final):
        raise InputError(f"{relaxed} is by name the reference of {initial}, but {problem}")
    # By fractions, since a CIF does not keep the cell's orientation.
    positions = atoms.cell.cartesian_positions(final.get_scaled_positions(wrap=False))
    if problem := _unrelaxed(atoms, final, positions):
        log.warning("%s is not taken as a reference, since %s", relaxed, problem)
    else:
        atoms.set_array(REFERENCE, positions)
    return atoms


def _mismatch(atoms: Atoms, final: Atoms) -> str | None:
    if {"status", "steps", "fmax"} <= final.info.keys():
        return "`catflow relax` made it, and not DFT; move or rename it"
    if not np.array_equal(atoms.numbers, final.numbers):
        return "it has other atoms, or another order of them"
    if not np.allclose(atoms.cell.cellpar(), final.cell.cellpar(), rtol=0, atol=0.01):
        return "it has another cell"
    return None


def _unrelaxed(atoms: Atoms, final: Atoms, positions: np.ndarray) -> str | None:
    moves = find_mic(positions - atoms.positions, atoms.cell, atoms.pbc)[1]
    if (moves < STILL).all():
        return "no atom has moved"
    forces = getattr(final.calc, "results", {}).get("forces")
    if forces is not None and (force := max_force(forces, moves < STILL)) > UNRELAXED:
        return f"a force of {force:.2f} eV/Å is left"
    return None
