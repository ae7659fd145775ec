"""S2EF's extxyz frames, read without building Atoms: the largest set has 134 million."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from ase.data import atomic_numbers
from ase.io.extxyz import key_val_str_to_dict

from catflow.structures.system import OC20_SETTINGS, Energy, System


def read_frames(text: str) -> Iterator[System]:
    """Systems without ids, with total energies and with the file's own tags and constraints."""
    lines = iter(text.rstrip().splitlines())
    for count in map(int, lines):
        header = key_val_str_to_dict(next(lines, ""))
        columns = _columns(header["Properties"], " ".join(islice(lines, count)).split(), count)
        yield System(
            id="",
            numbers=np.array([atomic_numbers[symbol] for symbol in columns["species"][0]]),
            positions=np.array(columns["pos"], float).T,
            cell=np.array(header["Lattice"].T, float),
            pbc=np.array(header["pbc"], bool),
            tags=np.array(columns["tags"][0], int),
            fixed=(np.array(columns.get("move_mask", [["T"] * count])) == "F").all(axis=0),
            energy=Energy(float(header["energy"]), "total", OC20_SETTINGS),
            forces=np.array(columns["forces"], float).T,
        )


def _columns(properties: str, words: list[str], count: int) -> dict[str, list[list[str]]]:
    """The columns of each `name:type:width` in `properties`."""
    fields = properties.split(":")
    widths = [int(width) for width in fields[2::3]]
    total = sum(widths)
    if len(words) != count * total:
        raise ValueError(f"a frame does not have {count} lines of {total} values")
    columns = (words[index::total] for index in range(total))
    return {
        name: list(islice(columns, width)) for name, width in zip(fields[::3], widths, strict=True)
    }
