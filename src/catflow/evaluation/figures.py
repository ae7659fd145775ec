"""The figures of an evaluation, and their table."""

from dataclasses import dataclass

from tabulate import tabulate

# Each row's title, its field, the field or the constant of its baseline, and their format.
ROWS = (
    ("force MAE (eV/Å)", "force_mae", "force_mae_of_zero", ".4f"),
    ("force cosine", "force_cosine", 0, ".3f"),
    ("energy MAE (eV)", "energy_mae", None, ".3f"),
    ("ADwT", "adwt", "adwt_unrelaxed", ".3f"),
    ("median steps", "median_steps", 0, "g"),
    ("converged", "converged_share", None, ".0%"),
    ("failed", "n_failed", 0, "d"),
    ("blown up", "n_blown_up", 0, "d"),
    ("anomalous", "n_anomalous", 0, "d"),
)


@dataclass(frozen=True)
class Evaluation:
    """docs/potentials.md defines each figure. One whose labels are absent is None."""

    potential: str
    protocol: str
    n_left_out: int = 0  # structures that the potential was trained on

    n_frames: int = 0  # structures with a force or energy label
    n_frames_failed: int = 0  # those that got no prediction, and are in no mean
    force_mae: float | None = None  # eV/Å
    force_mae_of_zero: float | None = None
    force_cosine: float | None = None
    energy_mae: float | None = None  # eV
    energy_note: str | None = None  # why the energy labels could not be used

    n_relaxations: int = 0  # structures with a reference geometry
    adwt: float | None = None
    adwt_unrelaxed: float | None = None
    median_steps: float | None = None
    converged_share: float | None = None
    n_failed: int | None = None
    n_blown_up: int | None = None
    n_anomalous: int | None = None
    n_anomalous_references: int | None = None

    def table(self) -> str:
        """The figures beside those of zero force and no relaxation."""
        lines = []
        for title, name, baseline, form in ROWS:
            value = getattr(self, name)
            trivial = getattr(self, baseline) if isinstance(baseline, str) else baseline
            cells = ["-" if None in (value, x) else format(x, form) for x in (value, trivial)]
            if name == "energy_mae" and self.energy_note:
                cells[0] = "not comparable"
            lines.append([title, *cells])
        headers = ("", "potential", "zero force, no relaxation")
        table = tabulate(lines, headers, disable_numparse=True, colalign=("left", "right", "right"))
        title = (
            f"{self.potential}, protocol {self.protocol}: "
            f"{self.n_frames} labelled frames, {self.n_relaxations} relaxations"
        )
        return "\n".join([title, "", table, "", *self._notes()]).rstrip()

    def _notes(self) -> list[str]:
        counts = {
            "left out, as the potential was trained on them": self.n_left_out,
            "frames got no prediction, and are in no mean": self.n_frames_failed,
            "of the references are anomalous themselves": self.n_anomalous_references,
        }
        notes = [f"{count} {what}." for what, count in counts.items() if count]
        return [*notes, f"Energies: {self.energy_note}."] if self.energy_note else notes
