"""A campaign's DFT results as training data."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from catflow.campaigns.collect import collect
from catflow.campaigns.store import Store
from catflow.core.chunks import chunks
from catflow.flows.documents import DFTDoc
from catflow.flows.packing import unpack
from catflow.flows.pairing import ended_at, reference_start
from catflow.structures.system import System


def dft_results(store: Store, names: Sequence[str]) -> list[System]:
    """Each converged DFT result of these campaigns once, at the geometry that it belongs to."""
    names = store.campaign_names(names)
    collect(store)
    members = store.members.find({"campaign": {"$in": names}}, ["structure", "keys"])
    found = dict(pair for chunk in chunks(members, 500) for pair in _labelled(store, chunk))
    return [found[key] for key in sorted(found)]


def _labelled(store: Store, members: list[dict]) -> Iterator[tuple[str, System]]:
    results = store.find_results(key for member in members for key in member["keys"].values())
    structures = store.find_structures(member["structure"] for member in members)
    for member in members:
        initial, keys = unpack(structures[member["structure"]]), member["keys"]
        geometries = {"reference": reference_start(initial).positions}
        if relaxation := results.get(keys.get("relaxation")):
            geometries["predicted"] = relaxation["structure"]["positions"]
        for role, positions in geometries.items():
            stored = results.get(keys.get(role))
            if not stored or stored["status"] != "converged":
                continue
            result, system = DFTDoc(**stored), initial.at(positions)
            if result.geometry_hash == system.geometry_hash:
                system = ended_at(system, result)
                energy, forces = result.labelled_energy(), np.array(result.forces)
                yield result.key, replace(system, reference=None, energy=energy, forces=forces)
