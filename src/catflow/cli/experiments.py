"""`catflow run` for a recipe that names an `experiment`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import typer
from tabulate import tabulate

from catflow.analysis.figures import style
from catflow.analysis.formats import save_csv
from catflow.core.config import build, read_recipe
from catflow.core.errors import InputError, unknown
from catflow.core.paths import home_dir, safe_name
from catflow.dft.qe.settings import preset_values
from catflow.experiments.bond_lengths import BondLengths
from catflow.experiments.interface import Experiment
from catflow.experiments.system_size import SystemSize

EXPERIMENTS: dict[str, type[Experiment]] = {"bond_lengths": BondLengths, "system_size": SystemSize}


def run_experiment(recipe: str, changes: Mapping[str, Any], engine: str, dry_run: bool) -> None:
    """Print the table, and write the measurements and the figure."""
    renamed = {"potential" if key == "relax.potential" else key: v for key, v in changes.items()}
    data = read_recipe(recipe, renamed)
    kind, name = str(data.pop("experiment")), str(data.pop("name", Path(recipe).stem))
    if kind not in EXPERIMENTS:
        raise InputError(f"{recipe}: {unknown('experiment', kind, EXPERIMENTS)}")
    if engine != "local":
        raise InputError(f"{recipe} is no campaign, and runs where you are: use `catflow run`")
    if kind == "bond_lengths":
        data["qe"] = preset_values(data.get("qe") or {})
    experiment = build(EXPERIMENTS[kind], data, recipe)
    print(experiment.plan(), flush=True)
    if dry_run:
        return
    stem = home_dir() / "reports" / safe_name(name)
    stem.parent.mkdir(parents=True, exist_ok=True)
    with style():
        outcome = experiment.run(home_dir() / "runs" / kind)
        for suffix in ("pdf", "svg"):
            outcome.figure.savefig(f"{stem}.{suffix}")
    save_csv(Path(f"{stem}.csv"), outcome.records)
    table = tabulate(outcome.lines, outcome.headers, disable_numparse=True, stralign="right")
    print(f"\n{table}\n\n{outcome.remark}\nWrote {stem}.csv, .pdf and .svg")
    if not outcome.is_whole:
        raise typer.Exit(1)
