"""Measure two checkpoints on real OC20 systems, and make them the package's starter.

python tools/ship_starter.py FORCE_FIELD EASY
"""

import sys
from dataclasses import replace
from pathlib import Path

import catflow
from catflow.core.paths import data_dir
from catflow.potentials.checkpoint import STARTER, Checkpoint, Potential, potential_folder

FIGURES = ("force_mae", "force_mae_of_zero", "adwt", "adwt_unrelaxed")


def main(force_field: Checkpoint, easy: Checkpoint) -> None:
    """The figures go into the card, from which plans quote them."""
    found = catflow.evaluate(data_dir() / "oc20/is2re_val_20.lmdb", Potential(force_field, easy))
    print(found.table())
    record = {
        "validated_on": f"the initial frames of {found.n_frames} real OC20 systems, against VASP",
        "evaluated_on": "the same systems",
    }
    errors = {name: getattr(found, name) for name in FIGURES}
    measured = replace(force_field, errors=errors, training=force_field.training | record)
    for checkpoint in (measured, easy):
        checkpoint.save(potential_folder(STARTER) / checkpoint.objective)


if __name__ == "__main__":
    main(*(Checkpoint.load(Path(name)) for name in sys.argv[1:]))
