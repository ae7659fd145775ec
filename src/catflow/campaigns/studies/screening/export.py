"""A screening's figures and geometries, as files for other programs."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ase import Atoms

from catflow.analysis.formats import Record, save_csv
from catflow.analysis.screening.tables import records
from catflow.campaigns.store import Store
from catflow.campaigns.studies.screening.results import finals, stored
from catflow.core.paths import safe_name
from catflow.datasets.output import check_output, write_structures
from catflow.structures.convert import to_atoms

INFO = ("slab", "adsorbate", "reaction", "site", "rank", "ml_rank", "adsorption_energy")


def write_export(store: Store, names: Sequence[str], folder: Path) -> list[Path]:
    """For each campaign: a CSV file of all placements, its distinct minima, and its references."""
    inputs = store.datasets()
    written = []
    for name in names:
        screening, stem = stored(store, name), safe_name(name)
        results, path = screening.results, folder / f"{stem}.csv"
        references = [o for o in screening.outcomes if o.dft and o.kind != "placement"]
        structures = {
            folder / f"{stem}.extxyz": list(records([results], "minima")),
            folder / f"{stem}-references.extxyz": [{"id": o.id} for o in references],
        }
        for frames in structures:
            check_output(frames, inputs)
        save_csv(path, records([results], "placements"))
        written.append(path)
        for frames, own in structures.items():
            if own:
                write_structures(frames, _frames(store, name, own))
                written.append(frames)
    return written


def _frames(store: Store, name: str, lines: list[Record]) -> Iterator[Atoms]:
    found = finals(store, name, (line["id"] for line in lines))
    for line, (system, _) in zip(lines, found, strict=True):
        atoms = to_atoms(system)
        atoms.info |= {key: line[key] for key in INFO if line.get(key) is not None}
        yield atoms
