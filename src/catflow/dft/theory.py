"""The settings that results must share, if energies of different structures are subtracted."""

from collections.abc import Mapping
from typing import Any

from catflow.dft.vasp.tags import physical

SMEARING = ("ISMEAR", "SIGMA")
PER_STRUCTURE = ("ISPIN", "MAGMOM", "LDIPOL", "IDIPOL", "DIPOL")  # they follow from spin and dipole


def as_run(parameters: Mapping[str, Any]) -> str:
    """What `kpoint_length` and `spin: auto` came to in one calculation."""
    has_spin = "starting_magnetization" in parameters or "MAGMOM" in parameters.get("incar", ())
    mesh = "×".join(map(str, parameters["mesh"]))
    return f"{mesh} k-points, {'with' if has_spin else 'without'} spin"


def theory_of(parameters: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """From the `parameters` of either code's calculation.

    Slab, adslab and gas must agree in `shared`, and in the pseudopotentials of the `elements`
    that they have in common. Slab and adslab must agree in `periodic` too.
    """

    def chosen(*names: str) -> dict[str, Any]:
        return {name: parameters[name] for name in names}

    periodic = chosen("mesh", "spin", "dipole")
    if "incar" in parameters:
        tags = {k: v for k, v in physical(parameters["incar"]).items() if k not in PER_STRUCTURE}
        periodic |= {name: tags.pop(name, None) for name in SMEARING}
        shared = {"code": "VASP", **chosen("potcar_functional"), **tags}
        return {"shared": shared, "periodic": periodic, "elements": parameters["potcars"]}
    shared = {"code": "pw.x", **chosen("input_dft", "ecutwfc", "ecutrho")}
    periodic |= chosen("smearing", "degauss")
    return {"shared": shared, "periodic": periodic, "elements": parameters["pseudopotentials"]}
