"""The settings of a VASP calculation, and the presets that fill them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

from ase.data import atomic_numbers

from catflow.core.config import build
from catflow.core.errors import InputError, require_positive, unknown
from catflow.dft.presets import DEFAULT_PRESET, over_preset
from catflow.dft.vasp.tags import STEERING, Tags, folded, users_tags

if TYPE_CHECKING:
    from catflow.dft.vasp.calculation import Calculation
    from catflow.structures.system import System

MOLECULE_SMEARING = {"ISMEAR": 0, "SIGMA": 0.01}  # only degenerate levels are shared


@dataclass(frozen=True, kw_only=True)
class VaspSettings:
    """`vasp_inputs/oc20.yaml` explains each key."""

    preset: str  # a label for tables: the name, and each key that was changed
    incar: Tags
    single_point_nelm: int
    kpoint_length: float
    kpoint_rule: Literal["oc20", "reciprocal"]
    spin: bool | Literal["auto"]
    dipole: bool
    potcar_functional: Literal["PBE", "PBE_52", "PBE_54", "PBE_64"]
    potcars: dict[str, str]

    def __post_init__(self) -> None:
        require_positive(self, "kpoint_length", "single_point_nelm")
        object.__setattr__(self, "incar", users_tags(self.incar))
        # Without ENCUT, VASP would choose a cutoff for each composition.
        for name in ["ENCUT", *sorted(self.incar.keys() & {"SIGMA", "EDIFF", "NELM"})]:
            value = self.incar.get(name)
            if type(value) not in (int, float) or not value > 0:  # type: ignore[operator]
                raise InputError(f"incar.{name} must be a number above zero, not {value}")
        if self.incar["ENCUT"] < 100:
            raise InputError(f"incar.ENCUT is in eV, and {self.incar['ENCUT']:g} looks like Ry")
        if self.incar.get("IBRION") not in (1, 2, 3):
            raise InputError("incar.IBRION must name one of VASP's optimisers: 1, 2 or 3")
        for element, name in self.potcars.items():
            if element not in atomic_numbers:
                raise InputError(f"potcars: {unknown('element', element, atomic_numbers)}")
            if name.partition("_")[0] != element:
                raise InputError(f"potcars.{element}: {name!r} is not a POTCAR of {element}")

    @property
    def convergence(self) -> tuple[Any, ...]:
        """The settings outside the Hamiltonian that go into a result's key."""
        steering = folded({name: self.incar[name] for name in self.incar.keys() & STEERING})
        return self.single_point_nelm, *steering.items()

    def potcar(self, element: str) -> str:
        """The name of an element's POTCAR."""
        return self.potcars.get(element, element)

    def for_elements(self, symbols: Sequence[str]) -> "VaspSettings":
        """The same: ENCUT never depends on the elements."""
        return self

    def for_molecule(self, is_open_shell: bool) -> "VaspSettings":
        """With the smearing and the spin of a molecule in a box."""
        return replace(self, incar=self.incar | MOLECULE_SMEARING, spin=is_open_shell)

    def plan(self, system: "System") -> "Calculation":
        """Choose the cell, mesh, tags and POTCARs for a system."""
        from catflow.dft.vasp.calculation import plan_calculation

        return plan_calculation(system, self)

    def check(self, symbols: Sequence[str]) -> str:
        """Make sure that VASP and these elements' POTCARs are here, and name VASP."""
        from catflow.dft.vasp.installation import check

        return check(self, symbols)


def vasp_settings(preset: str = DEFAULT_PRESET, **changes: Any) -> VaspSettings:
    """A preset, by name or as a YAML file, with any keys changed: `incar={"ENCUT": 400}`."""
    return build(VaspSettings, preset_values({"preset": preset, **changes}), "vasp")


def preset_values(section: Mapping[str, Any], usual: str = DEFAULT_PRESET) -> dict[str, Any]:
    """Every key: from the `vasp` section of a recipe, else its preset, else the `usual` one."""
    return over_preset(section, "vasp", "vasp_inputs", usual)
