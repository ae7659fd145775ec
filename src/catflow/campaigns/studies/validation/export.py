"""A campaign's structures and their figures, as files for other programs."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ase import Atoms

from catflow.analysis.comparison import Comparison
from catflow.analysis.formats import save_csv
from catflow.analysis.statistics import FINISHED
from catflow.analysis.tables import structure_records
from catflow.campaigns.store import Store
from catflow.campaigns.studies.validation.geometries import compared, final_system
from catflow.campaigns.studies.validation.summaries import comparisons_of
from catflow.core.paths import safe_name
from catflow.datasets.output import check_output, write_structures
from catflow.structures.convert import to_atoms


def write_export(store: Store, names: Sequence[str], folder: Path) -> list[Path]:
    """Write a CSV file of all structures and an extxyz file of the finished, for each campaign."""
    campaigns = comparisons_of(store, names)
    inputs = store.datasets()
    frames = {name: folder / f"{safe_name(name)}.extxyz" for name in campaigns}
    for path in frames.values():
        check_output(path, inputs)
    written = []
    for name, comparisons in campaigns.items():
        written.append(table := frames[name].with_suffix(".csv"))
        save_csv(table, structure_records({name: comparisons}))
        if finished := [c for c in comparisons if c.status in FINISHED]:
            write_structures(frames[name], _frames(store, name, finished))
            written.append(frames[name])
    return written


def _frames(store: Store, name: str, finished: list[Comparison]) -> Iterator[Atoms]:
    for comparison, initial, results in compared(store, name, finished):
        atoms = to_atoms(final_system(comparison, initial, results))
        atoms.info["status"] = comparison.status
        atoms.info |= {key: value for key, value in comparison if isinstance(value, int | float)}
        if comparison.anomalies:
            atoms.info["anomalies"] = ",".join(comparison.anomalies)
        yield atoms
