"""A campaign's DFT results as training data."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from catflow.campaigns.collect import collect
from catflow.campaigns.members import FIELDS, Results, with_results
from catflow.campaigns.store import Store
from catflow.core.chunks import chunks
from catflow.flows.packing import unpack
from catflow.flows.pairing import labelled_end, reference_start
from catflow.structures.system import System


def dft_results(store: Store, names: Sequence[str]) -> list[System]:
    """Each adslab's converged DFT result once, at the geometry that it belongs to."""
    names = store.campaign_names(names)
    collect(store)
    which = {"campaign": {"$in": names}, "keys.relaxation": {"$exists": True}}
    found = {
        key: system
        for chunk in chunks(store.members.find(which, FIELDS), 500)
        for member, results in with_results(store, chunk)
        for key, system in _labelled(unpack(member.structure), results)
    }
    return [found[key] for key in sorted(found)]


def _labelled(initial: System, results: Results) -> Iterator[tuple[str, System]]:
    geometries = {"reference": reference_start(initial).positions}
    if relaxation := results["relaxation"]:
        geometries["predicted"] = relaxation.structure.positions
    for role, positions in geometries.items():
        result, system = results.get(role), initial.at(positions)
        if result and result.geometry_hash == system.geometry_hash:
            yield result.key, replace(labelled_end(system, result), reference=None)
