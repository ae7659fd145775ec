"""A user's species: XYZ files whose second line gives the charge and the multiplicity."""

import re
from pathlib import Path

from catflow.core.errors import InputError, one_line
from catflow.datasets.text_files import read_xyz
from catflow.structures.species import Species

EXAMPLE = "`charge=-1 multiplicity=1`, or just `-1 1`"
PAIR = re.compile(r"\s*([+-]?\d+)[\s,]+(\d+)\s*")
KEYED = re.compile(r"\b(charge|multiplicity|mult)\s*[=:]\s*([+-]?\d+)(?:\.0*)?(?![\d.+-])", re.I)


def species_files(folder: Path) -> dict[str, Path]:
    """The folder's XYZ files, by the species' names."""
    files = sorted(path for path in folder.iterdir() if path.suffix.lower() == ".xyz")
    return {path.stem: path for path in files if not path.name.startswith(".")}


def read_species(path: Path) -> Species:
    """No spin is assumed: the lowest is wrong for O2 and for most atoms and metal complexes."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            frames = list(read_xyz(file))
            file.seek(0)
            _, comment = file.readline(), file.readline()
    except (OSError, ValueError, KeyError, IndexError) as error:
        raise InputError(f"{path}: not an XYZ file: {one_line(error)}") from None
    if len(frames) != 1:
        raise InputError(f"{path}: it has {len(frames)} geometries, and a species needs one")
    given = {key.lower()[:4]: int(value) for key, value in KEYED.findall(comment)}
    if pair := PAIR.fullmatch(comment):
        given = {"char": int(pair[1]), "mult": int(pair[2])}
    if given.keys() != {"char", "mult"}:
        raise InputError(f"{path}: its second line must give charge and multiplicity: {EXAMPLE}")
    symbols, positions = frames[0].get_chemical_symbols(), frames[0].positions.tolist()
    return Species(path.stem, symbols, positions, given["char"], given["mult"] - 1)
