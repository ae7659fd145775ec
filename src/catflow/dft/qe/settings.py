"""The settings of a pw.x calculation, and the presets that fill them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

from catflow.core import programs
from catflow.core.allocation import ranks
from catflow.core.config import build
from catflow.core.errors import InputError, require_positive
from catflow.dft.presets import DEFAULT_PRESET, over_preset

if TYPE_CHECKING:
    from catflow.dft.qe.calculation import Calculation
    from catflow.dft.qe.pseudopotentials import Pseudopotential
    from catflow.structures.system import System

MOLECULE_DEGAUSS = 0.001  # Ry: only degenerate levels are shared


@dataclass(frozen=True, kw_only=True)
class QESettings:
    """Keys named after pw.x's have its units (Ry). `qe_templates/oc20.yaml` explains each."""

    preset: str  # a label for tables: the name, and each key that was changed
    input_dft: Literal["rpbe", "pbe", "pbesol", "revpbe"]
    ecutwfc: float | None
    ecutrho: float | None
    kpoint_length: float
    kpoint_rule: Literal["oc20", "reciprocal"]
    smearing: Literal["mv", "mp", "gauss", "fd"]
    degauss: float
    spin: bool | Literal["auto"]
    dipole: bool
    mixing_mode: Literal["local-TF", "TF", "plain"]
    mixing_beta: float
    conv_thr: float
    electron_maxstep: int
    recovery: bool

    def __post_init__(self) -> None:
        require_positive(self, "ecutwfc", "ecutrho", "kpoint_length", "degauss")
        require_positive(self, "mixing_beta", "conv_thr", "electron_maxstep")
        if self.mixing_beta > 1:
            raise InputError(f"mixing_beta is a fraction, and cannot be {self.mixing_beta:g}")
        if (self.ecutwfc or 0) > 250:
            raise InputError(f"ecutwfc is in Ry, and {self.ecutwfc:g} looks like eV")

    @property
    def convergence(self) -> tuple[Any, ...]:
        """The settings outside the Hamiltonian that go into a result's key."""
        return self.mixing_mode, self.mixing_beta, self.conv_thr, self.electron_maxstep

    def cutoffs(self, rows: Collection["Pseudopotential"]) -> tuple[float, float]:
        """`ecutwfc` and `ecutrho` for a structure with these pseudopotentials."""
        ecutwfc = self.ecutwfc or max(row.ecutwfc for row in rows)
        if self.ecutwfc:
            ecutrho = ecutwfc * max(row.ecutrho / row.ecutwfc for row in rows)
        else:
            ecutrho = max(row.ecutrho for row in rows)
        return float(ecutwfc), float(self.ecutrho or ecutrho)

    def for_elements(self, symbols: Sequence[str]) -> "QESettings":
        """With one pair of cutoffs for all structures that are made of these."""
        from catflow.dft.qe.pseudopotentials import rows_for

        ecutwfc, ecutrho = self.cutoffs(rows_for(symbols).values())
        return replace(self, ecutwfc=ecutwfc, ecutrho=ecutrho)

    def for_molecule(self, is_open_shell: bool) -> "QESettings":
        """With the smearing and the spin of a molecule in a box."""
        return replace(
            self,
            smearing="gauss",
            degauss=MOLECULE_DEGAUSS,
            spin=is_open_shell,
            mixing_mode="plain",
        )

    def plan(self, system: "System") -> "Calculation":
        """Choose the cell, mesh, cutoffs and pseudopotentials for a system."""
        from catflow.dft.qe.inputs import plan_calculation

        return plan_calculation(system, self)

    def check(self, symbols: Sequence[str]) -> str:
        """Make sure that pw.x and these elements' pseudopotentials are here, and name pw.x."""
        from catflow.dft.qe.pseudopotentials import rows_for, verify

        rows, pw_x = rows_for(symbols), programs.require("pw.x")
        verify(rows.values(), programs.require("sssp"))
        return f"{pw_x} on {ranks()} {'rank' if ranks() == 1 else 'ranks'}"


def qe_settings(preset: str = DEFAULT_PRESET, **changes: Any) -> QESettings:
    """A preset, by name or as a YAML file, with any keys changed."""
    return build(QESettings, preset_values({"preset": preset, **changes}), "qe")


def preset_values(section: Mapping[str, Any], usual: str = DEFAULT_PRESET) -> dict[str, Any]:
    """Every key: from the `qe` section of a recipe, else its preset, else the `usual` one."""
    return over_preset(section, "qe", "qe_templates", usual)
