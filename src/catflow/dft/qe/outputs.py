"""pw.x's results, read from its XML file: its log says JOB DONE even without convergence."""

from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from ase.units import Bohr, Hartree

from catflow.dft.interface import DFTResult

EMPTY_BAND = 0.005  # the most that the highest band may hold, of a full band's electrons


@dataclass(frozen=True)
class Report:
    """What a complete XML file says."""

    converged: list[DFTResult]  # each geometry whose SCF converged, in order
    bands: int
    top_occupation: float  # of the highest band, at the k-point where it is fullest

    @property
    def lacks_bands(self) -> bool:
        """Whether electrons would have gone into bands that were not computed."""
        return self.top_occupation > EMPTY_BAND


def read_report(path: Path) -> Report | None:
    """Read `data-file-schema.xml`; None if it is absent, cut short, or has numbers missing."""
    try:
        root = ElementTree.parse(path).getroot()
        creator = root.find("general_info/creator")
        version = "unknown" if creator is None else creator.get("VERSION", "unknown")
        converged = [_result(node, version) for node in _converged_nodes(root)]
        return Report(converged, *_top_band(root))
    except (OSError, ElementTree.ParseError, LookupError, ValueError):
        return None


def _converged_nodes(root: ElementTree.Element) -> list[ElementTree.Element]:
    # The `output` of a relaxation can pair the next geometry with the last one's energy.
    if root.findtext("input/control_variables/calculation") == "relax":
        nodes = root.findall("step")
    else:
        nodes = root.findall("output") if root.findtext("exit_status") == "0" else []
    return [node for node in nodes if node.findtext(".//scf_conv/convergence_achieved") == "true"]


def _result(node: ElementTree.Element, version: str) -> DFTResult:
    positions = _numbers(node, "atomic_structure/*/atom").reshape(-1, 3) * Bohr
    return DFTResult(
        energy=_numbers(node, "total_energy/etot").item() * Hartree,
        forces=_numbers(node, "forces").reshape(positions.shape) * Hartree / Bohr,
        positions=positions,
        scf_iterations=int(_numbers(node, ".//scf_conv/n_scf_steps").item()),
        version=version,
    )


def _top_band(root: ElementTree.Element) -> tuple[int, float]:
    bands = root.find("output/band_structure")
    if bands is None or bands.find("ks_energies") is None:
        return 0, 0.0
    count = int(bands.findtext("nbnd") or bands.findtext("nbnd_up") or "")
    occupations = _numbers(bands, "ks_energies/occupations").reshape(-1, count)
    return count, float(np.abs(occupations[:, -1]).max())


def _numbers(node: ElementTree.Element, path: str) -> np.ndarray:
    words = [word for found in node.findall(path) for word in (found.text or "").split()]
    values = np.array(words, float)
    if not values.size or not np.isfinite(values).all():
        raise ValueError(f"no finite {path}")
    return values
