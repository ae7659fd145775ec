"""Loss curves, as a table and as a figure."""

from pathlib import Path

import numpy as np

from catflow.core.paths import replacing

COLUMNS = ("step", "loss", "force_mae", "energy_mae")


def write_curves(rows: np.ndarray, folder: Path, unit: str) -> None:
    """Write `curves.csv` and `curves.svg` from rows of `COLUMNS`; `unit` is that of the forces."""
    from matplotlib.figure import Figure

    with replacing(folder / "curves.csv") as scratch:
        np.savetxt(scratch, rows, "%.9g", ",", header=",".join(COLUMNS), comments="")
    figure = Figure(figsize=(8, 3), layout="constrained")
    titles = ("training loss", f"validation force MAE ({unit})")
    for axes, values, title in zip(figure.subplots(1, 2), rows.T[1:3], titles, strict=True):
        axes.plot(rows[:, 0], values, marker=".")
        axes.set(xlabel="step", ylabel=title)
    with replacing(folder / "curves.svg") as scratch:
        figure.savefig(scratch)
