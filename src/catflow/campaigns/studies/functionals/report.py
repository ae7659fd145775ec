"""The report of benchmarks of functionals."""

from collections.abc import Iterator, Sequence

from catflow.analysis.figures import Plot
from catflow.analysis.functionals import tables
from catflow.analysis.functionals.benchmark import Benchmark
from catflow.analysis.functionals.figures import error_plots, heat_map_plot, trace_plot
from catflow.analysis.pages import Page, render_page
from catflow.campaigns.members import Results, members_results
from catflow.campaigns.provenance import provenance
from catflow.campaigns.store import Store
from catflow.core.paths import safe_name
from catflow.dft.molecular.heat_maps import AXES, PAIRS
from catflow.dft.molecular.settings import weights_checksum
from catflow.flows.packing import unpack_arrays

SHOWN = 4  # species, unless the recipe names them


def report_page(store: Store, benchmarks: Sequence[Benchmark]) -> Page:
    """The page of these campaigns."""
    plots, origins = {}, {}
    for b in benchmarks:
        campaign = store.campaign(b.name)
        names = campaign["recipe"]["show"] or _hardest(b)
        shown = {member.id: results for member, results in members_results(store, b.name, names)}
        plots[b.name] = [*error_plots(b), *_species_plots(b, shown)]
        versions = {r.run["version"] for own in shown.values() for r in own.values() if r}
        checksums = {"weights": found} if (found := weights_checksum(b.functional)) else {}
        programs = {"PySCF": ", ".join(sorted(versions))}
        origins[b.name] = provenance(campaign, campaign["recipe"], programs, checksums)
    main = [("Errors", tables.error_table(benchmarks))]
    main += [("Convergence", t) for t in map(tables.convergence_table, benchmarks) if t]
    folded = [(table.notes[0], table) for b in benchmarks for table in tables.reaction_tables(b)]
    html = render_page(
        "functionals.html",
        origins,
        tables=[(title, table) for title, table in main if table.lines],
        folded=[*folded, ("Species", tables.species_table(benchmarks))],
        plots=plots,
    )
    named = {safe_name(f"{name}-{plot.name}"): plot for name, own in plots.items() for plot in own}
    return Page(html, named)


def _hardest(b: Benchmark) -> list[str]:
    """Those that took the ladder longest; without one, those that took the most time."""
    begun = [outcome for outcome in b.species.values() if outcome.seconds is not None]
    ranked = sorted(begun, key=lambda outcome: (outcome.cycles or 0, outcome.seconds), reverse=True)
    return [outcome.id for outcome in ranked[:SHOWN]]


def _species_plots(b: Benchmark, shown: dict[str, Results]) -> Iterator[Plot]:
    maps = {}
    for name, results in shown.items():
        traces = {
            functional: [(rung.strategy, rung.energies) for rung in result.rungs]
            for functional, role in ((b.baseline, "baseline"), (b.functional, "self_consistent"))
            if (result := results.get(role)) and result.rungs
        }
        if traces:
            yield trace_plot(name, traces)
        if (result := results["on_baseline"]) and result.heat_maps:
            maps[name] = unpack_arrays(result.heat_maps)["shares"]
    if maps:
        yield heat_map_plot(maps, [((x, AXES[x]), (y, AXES[y])) for x, y in PAIRS])
