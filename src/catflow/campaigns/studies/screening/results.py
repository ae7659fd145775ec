"""A stored screening's next round and its rankings, from its members' outcomes."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from catflow.analysis.screening.candidates import Rules, next_for_dft
from catflow.analysis.screening.outcomes import Outcome
from catflow.analysis.screening.ranking import rankings
from catflow.analysis.screening.tables import Results, records
from catflow.campaigns.members import FIELDS, members_results, outcomes, restored
from catflow.campaigns.store import Document, Store, among
from catflow.core.formats import SCHEMA_VERSION
from catflow.flows.packing import unpack
from catflow.flows.screening_outcomes import final_system, symmetries_of
from catflow.structures.symmetry import SurfaceSymmetry
from catflow.structures.system import System


class Stored(NamedTuple):
    """All that a screening's figures follow from."""

    campaign: Document
    outcomes: list[Outcome]
    symmetries: dict[str, SurfaceSymmetry]
    rules: Rules

    @property
    def results(self) -> Results:
        """Its rankings."""
        campaign, about = self.campaign, self.campaign["about"]
        ranked = rankings(self.outcomes, self.symmetries, dict(about["reactions"]), self.rules)
        return Results(campaign["_id"], campaign["dft"], about["method"], ranked)


def stored(store: Store, name: str) -> Stored:
    """The campaign as of its last `join`."""
    campaign, found = store.campaign(name), [Outcome(**o) for o in outcomes(store, name)]
    examples = {outcome.slab: outcome.id for outcome in found if outcome.kind == "placement"}
    documents = [
        member
        for chunk in among(examples.values())
        for member in store.members.find({"campaign": name, "id": chunk}, FIELDS)
    ]
    symmetries = symmetries_of(restored(store, documents))
    return Stored(campaign, found, symmetries, Rules(**campaign["recipe"]["screen"]))


def next_round(store: Store, name: str) -> list[str]:
    """The candidates whose turn it is, and the references that they need."""
    _, found, symmetries, rules = stored(store, name)
    if any(outcome.status == "pending" for outcome in found):
        return []  # another process has just begun a round
    return [outcome.id for outcome in next_for_dft(found, symmetries, rules)]


def store_summary(store: Store, name: str) -> None:
    """The lines of the main table, for users' own queries."""
    best = list(records([stored(store, name).results], "best"))
    summary = {"schema_version": SCHEMA_VERSION, "best": best}
    store.summaries.replace_one({"_id": name}, summary, upsert=True)


def finals(store: Store, name: str, ids: Iterable[str]) -> Iterator[tuple[System, dict[str, Any]]]:
    """The last geometry of each of these members, with its documents by role."""
    for member, results in members_results(store, name, ids):
        yield final_system(unpack(member.structure), results), results
