"""JSON files: pymatgen's structures, or else an ASE database."""

import json
from collections.abc import Iterator
from typing import Any, TextIO

import numpy as np
from ase import Atoms

from catflow.core.errors import InputError
from catflow.datasets.databases import read_json_database
from catflow.structures.checks import require_size, require_whole_atoms
from catflow.structures.convert import ALL_FREE
from catflow.structures.system import ADSORBATE, SUBSURFACE, SURFACE

# What pymatgen's AdsorbateSiteFinder calls the tags.
TAGS = {"subsurface": SUBSURFACE, "surface": SURFACE, "adsorbate": ADSORBATE}


def read_json(file: TextIO) -> Iterator[Atoms]:
    """A structure, a document with a `structure`, or a list or a mapping by name of either."""
    data = json.load(file, object_hook=_plain)
    if isinstance(data, dict) and ("ids" in data or "numbers" in data.get("1", ())):
        file.seek(0)
        yield from read_json_database(file)
    elif isinstance(data, dict) and not {"sites", "structure"} & data.keys():
        for name, entry in data.items():
            atoms = _atoms(entry)
            atoms.info["id"] = name
            yield atoms
    else:
        yield from map(_atoms, data if isinstance(data, list) else [data])


def _plain(entry: dict[str, Any]) -> Any:
    """Arrays as lists, and no module's name: pymatgen would import whatever a file names."""
    return entry.get("data") if entry.pop("@module", None) == "numpy" else entry


def _atoms(entry: Any) -> Atoms:
    data = entry.get("structure", entry) if isinstance(entry, dict) else None
    if not isinstance(data, dict) or "sites" not in data:
        raise InputError("it holds neither pymatgen's structures nor an ASE database")
    require_size(len(data["sites"]))

    from pymatgen.core import Molecule, Structure
    from pymatgen.io.ase import AseAtomsAdaptor

    properties = [site.pop("properties", None) or {} for site in data["sites"]]
    structure = (Structure if "lattice" in data else Molecule).from_dict(data)
    require_whole_atoms(share for site in structure for share in site.species.items())
    flags = [site.get("selective_dynamics") for site in properties]
    if any(flags):  # an atom that was added later has none
        movable = [[bool(flag) for flag in own or [True] * 3] for own in flags]
        structure.add_site_property("selective_dynamics", movable)
    atoms = AseAtomsAdaptor.get_atoms(structure, msonable=False)
    named = [TAGS.get(site.get("surface_properties", ""), 0) for site in properties]
    atoms.set_tags([site.get("tags") or tag for site, tag in zip(properties, named, strict=True)])
    spins = [getattr(site.specie, "spin", None) or 0.0 for site in structure]
    moments = [site.get("magmom") or spin for site, spin in zip(properties, spins, strict=True)]
    if any(moments):  # each is a number, a vector, or pymatgen's Magmom of one
        moments = [own["moment"] if isinstance(own, dict) else own for own in moments]
        atoms.set_initial_magnetic_moments(np.broadcast_arrays(*moments))
    if any(flags) and not atoms.constraints:
        atoms.info[ALL_FREE] = True
    return atoms
