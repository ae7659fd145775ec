"""How each figure is headed and written, and which figures each table has."""

from collections.abc import Callable
from typing import Any, NamedTuple

from catflow.analysis.formats import number
from catflow.analysis.statistics import MARGIN


class Column(NamedTuple):
    """`cell` takes a set of figures, and gives "-" or nothing if they lack this one."""

    header: str
    cell: Callable[[Any], str]


def _field(header: str, name: str, form: str) -> Column:
    return Column(header, lambda f: number(getattr(f, name), form) if hasattr(f, name) else "")


def _interval(header: str, prefix: str) -> Column:
    def cell(figures: Any) -> str:
        low, high = getattr(figures, f"{prefix}ci_low"), getattr(figures, f"{prefix}ci_high")
        return "-" if low is None else f"{low:+.3f} to {high:+.3f}{' (rough)' * figures.rough}"

    return Column(header, cell)


def _share(header: str, name: str) -> Column:
    def cell(figures: Any) -> str:
        text = number(getattr(figures, f"share_{name}"), ".1%")
        low, high = getattr(figures, "share_bounds", {}).get(name, (0, 0))
        return f"{text} ({low:.1%} to {high:.1%})" if low < high else text

    return Column(header, cell)


COUNT = _field("n", "n", "d")
FAILED = _field("failed", "n_failed", "d")
MEAN = _field("mean ΔE (eV)", "mean_delta_e", "+.3f"), _interval("95 % interval", "")
MEDIAN = _field("median ΔE (eV)", "median_delta_e", "+.3f"), _interval("95 % interval", "median_")
SHARES = (
    _share(f"< −{MARGIN} eV", "lower"),
    _share(f"within ±{MARGIN} eV", "within"),
    _share(f"> +{MARGIN} eV", "above"),
)
MAIN = (
    COUNT,
    Column("unpaired", lambda f: str(f.n_validated - f.n or "-")),
    FAILED,
    *MEAN,
    _field(f"≤ +{MARGIN} eV", "share_within_or_lower", ".0%"),
    _field("RMSD (Å)", "mean_rmsd", ".3f"),
    _field("median steps", "median_steps", "g"),
    _field("DFT fmax (eV/Å)", "median_dft_fmax", ".2f"),
    _field("DFT steps", "median_dft_steps", "g"),
    _field("gained (eV)", "mean_energy_gained", ".3f"),
    _field("reference's DFT steps", "median_reference_dft_steps", "g"),
)
ML_TIME = (
    _field("mean ML time (s)", "mean_ml_seconds", ".4g"),
    _field("median ML time (s)", "median_ml_seconds", ".4g"),
    _field("device", "device", "s"),
)
DETAILS = {
    "Energies": (*MEDIAN, *SHARES),
    "Geometries and forces": (
        _field("adsorbate RMSD (Å)", "mean_adsorbate_rmsd", ".3f"),
        _field("ADwT", "adwt", ".3f"),
        _field("AFbT", "afbt", ".3f"),
    ),
    "Cost": (
        _field("DFT converged", "dft_convergence_rate", ".1%"),
        _field("mean DFT time (s)", "mean_dft_seconds", ".0f"),
        *ML_TIME,
    ),
}
PAIRED = (COUNT, _field("mean change (eV)", "mean_delta_e", "+.3f"), MEAN[1], *SHARES)
STRUCTURE = {
    "delta_e": ("ΔE (eV)", "+.3f"),
    "ml_delta_e": ("ML ΔE (eV)", "+.3f"),
    "rmsd": ("RMSD (Å)", ".3f"),
    "adsorbate_rmsd": ("adsorbate RMSD (Å)", ".3f"),
    "steps": ("steps", "d"),
    "dft_fmax": ("DFT fmax (eV/Å)", ".2f"),
    "dft_steps": ("DFT steps", "d"),
    "energy_gained": ("gained (eV)", ".3f"),
}
