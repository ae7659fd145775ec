"""The geometries that a campaign's comparisons are about."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from catflow.analysis.comparison import Comparison
from catflow.campaigns.join import documents
from catflow.campaigns.store import Store
from catflow.core.chunks import chunks
from catflow.flows.packing import unpack
from catflow.flows.pairing import ended_at, reference_start
from catflow.structures.system import System


def members_results(
    store: Store, campaign: str, chosen: Iterable[Comparison]
) -> Iterator[tuple[Comparison, System, dict[str, Any]]]:
    """Each comparison, with its initial structure and its documents by role."""
    for chunk in chunks(chosen, 500):
        which = {"campaign": campaign, "id": {"$in": [c.id for c in chunk]}}
        members = {m["id"]: m for m in store.members.find(which, ["id", "keys", "structure"])}
        stored = store.find_results(key for m in members.values() for key in m["keys"].values())
        structures = store.find_structures(m["structure"] for m in members.values())
        for comparison in chunk:
            member = members[comparison.id]
            initial = unpack(structures[member["structure"]])
            yield comparison, initial, documents(member["keys"], stored)


def final_system(comparison: Comparison, initial: System, results: dict[str, Any]) -> System:
    """The final geometry of a finished comparison, with its DFT labels and its reference."""
    final = initial.at(results["relaxation"].structure.positions)
    if comparison.dft_energy is not None:
        predicted = results["predicted"]
        labels = {"energy": predicted.labelled_energy(), "forces": np.array(predicted.forces)}
        final = replace(ended_at(final, predicted), **labels)
    if comparison.status == "compared":
        reference = ended_at(reference_start(initial), results["reference"])
        final = replace(final, reference=reference.positions)
    return final
