"""From results to a species' outcome, and from outcomes to a campaign's benchmark."""

from collections.abc import Mapping
from typing import Any

from catflow.analysis.functionals.benchmark import Benchmark, Outcome
from catflow.campaigns.members import outcomes
from catflow.campaigns.store import Store
from catflow.flows.tasks import Member
from catflow.structures.species import Reaction


def species_outcome(member: Member, results: Mapping[str, Any]) -> Outcome:
    """A ladder that does not converge is an outcome."""
    status = "done" if all(results.values()) else "pending"
    figures: dict[str, Any] = {"id": member.id, "status": status, **(member.about or {})}
    if baseline := results["baseline"]:
        figures |= {
            "e_baseline": baseline.energy,
            "d3_baseline": baseline.dispersion,
            "baseline_strategy": baseline.strategy,
            "baseline_s2": baseline.s2,
            "instabilities": baseline.instabilities,
            "stable": baseline.stable,
            "seconds": sum(result.run["seconds"] for result in results.values() if result),
        }
    if on_baseline := results["on_baseline"]:
        figures |= {"e_on_baseline": on_baseline.energy, "d3_functional": on_baseline.dispersion}
    if ladder := results.get("self_consistent"):
        figures |= {
            "e_self_consistent": ladder.energy,
            "e_baseline_on_self_consistent": ladder.baseline_energy,
            "d3_functional": ladder.dispersion,
            "converged": ladder.status == "converged",
            "strategy": ladder.strategy,
            "cycles": sum(len(rung.energies) - 1 for rung in ladder.rungs),
            "s2": ladder.s2,
        }
    return Outcome(**figures)


def stored_benchmark(store: Store, name: str) -> Benchmark:
    """A campaign as of the last `join`."""
    campaign = store.campaign(name)
    recipe = campaign["recipe"]
    species = {outcome["id"]: Outcome(**outcome) for outcome in outcomes(store, name)}
    reactions = [Reaction(**reaction) for reaction in campaign["about"]["reactions"]]
    return Benchmark(
        name=name,
        data=campaign["about"]["data"],
        basis=recipe["pyscf"]["basis"],
        baseline=recipe["baseline"],
        functional=recipe["functional"],
        self_consistent=recipe["self_consistent"],
        # A command that was killed may not have stored every member.
        reactions=[r for r in reactions if r.coefficients.keys() <= species.keys()],
        species=species,
    )
