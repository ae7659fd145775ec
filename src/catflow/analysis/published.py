"""The figures in the text of Schaarschmidt et al., arXiv:2209.12466, by experiment and split."""

from catflow.analysis.statistics import Figures

SOURCE = "Schaarschmidt et al., arXiv:2209.12466"
SPLITS = ("id", "ood_cat", "ood_ads", "ood_both")


def _mean(mean: float, half_width: float, median_steps: int) -> dict[str, float]:
    ends = {"ci_low": round(mean - half_width, 2), "ci_high": round(mean + half_width, 2)}
    return {"mean_delta_e": mean, **ends, "median_steps": median_steps}


# The step counts and the times are given once, for no split in particular.
PUBLISHED: dict[str, dict[str, dict[str, float]]] = {
    "mlff": {
        "id": _mean(-0.07, 0.01, 263),
        "ood_cat": _mean(-0.13, 0.09, 263),
        "ood_ads": _mean(-0.05, 0.02, 263),
        "ood_both": _mean(-0.13, 0.01, 263),
    },
    "two_stage": {
        "id": _mean(-0.23, 0.01, 113),
        "ood_cat": _mean(-0.07, 0.2, 113),
        "ood_ads": _mean(-0.18, 0.01, 113),
        "ood_both": _mean(-0.26, 0.01, 113),
    },
    "vasp_two_stage": {"ood_both": {"mean_delta_e": -0.13}},
    "vasp_hybrid": {
        "ood_both": {
            "mean_delta_e": -0.46,
            "median_dft_steps": 71,
            "median_reference_dft_steps": 147,
        }
    },
    "runtime_cpu": {split: {"median_ml_seconds": 600} for split in SPLITS},
    "runtime_gpu": {split: {"median_ml_seconds": 46.5} for split in SPLITS},
}
FIELDS = sorted({name for splits in PUBLISHED.values() for own in splits.values() for name in own})
REMARKS = {
    "mlff": "over 70 % were within 0.1 eV or lower, and 93 to 96 % of the DFT runs converged",
    "vasp_two_stage": "on a sample of 1,000",
    "vasp_hybrid": "on a sample of 1,000",
    "runtime_gpu": "on a V100",
}


def published(paper: str | None, split: str) -> Figures | None:
    """The paper's figures for that experiment and split, if it gives any. Their `n` is 0."""
    values = PUBLISHED.get(paper or "", {}).get(split)
    return Figures.model_validate({"n": 0, **values}) if values else None
