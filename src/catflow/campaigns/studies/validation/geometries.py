"""The geometries that a campaign's comparisons are about."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from catflow.analysis.comparison import Comparison
from catflow.campaigns.members import members_results
from catflow.campaigns.store import Store
from catflow.flows.packing import unpack
from catflow.flows.pairing import ended_at, labelled_end, reference_start
from catflow.structures.system import System


def compared(
    store: Store, campaign: str, chosen: Sequence[Comparison]
) -> Iterator[tuple[Comparison, System, dict[str, Any]]]:
    """Each comparison, with its initial structure and its documents by role."""
    found = members_results(store, campaign, (c.id for c in chosen))
    for comparison, (member, results) in zip(chosen, found, strict=True):
        yield comparison, unpack(member.structure), results


def final_system(comparison: Comparison, initial: System, results: dict[str, Any]) -> System:
    """The final geometry of a finished comparison, with its DFT labels and its reference."""
    final = initial.at(results["relaxation"].structure.positions)
    if comparison.dft_energy is not None:
        final = labelled_end(final, results["predicted"])
    if comparison.status == "compared":
        reference = ended_at(reference_start(initial), results["reference"])
        final = replace(final, reference=reference.positions)
    return final
