"""pw.x's results, read from its XML file: its log says JOB DONE even without convergence."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from ase.units import Bohr, Hartree

from catflow.dft.interface import DFTError, DFTResult

PWError = DFTError


def read_result(path: Path) -> DFTResult:
    """Read `data-file-schema.xml`, and raise a `PWError` unless the run converged."""
    try:
        root = ElementTree.parse(path).getroot()
    except (OSError, ElementTree.ParseError) as error:
        raise DFTError("no_result", "pw.x left no complete XML file") from error
    convergence = "output/convergence_info"
    if root.findtext(f"{convergence}/scf_conv/convergence_achieved") != "true":
        raise DFTError("scf_stalled", "the SCF did not converge")
    if root.findtext(f"{convergence}/opt_conv/convergence_achieved") == "false":
        raise DFTError("no_result", "the relaxation did not converge")
    if (status := root.findtext("exit_status")) != "0":
        raise DFTError("no_result", f"pw.x recorded exit status {status}")
    creator = root.find("general_info/creator")
    return DFTResult(
        energy=_numbers(root, "output/total_energy/etot")[0].item() * Hartree,
        forces=_numbers(root, "output/forces").reshape(-1, 3) * Hartree / Bohr,
        positions=_numbers(root, "output/atomic_structure/*/atom").reshape(-1, 3) * Bohr,
        scf_iterations=int(_numbers(root, f"{convergence}/scf_conv/n_scf_steps")[0]),
        evaluations=max(1, len(root.findall("step"))),
        version="unknown" if creator is None else creator.get("VERSION", "unknown"),
    )


def _numbers(root: ElementTree.Element, path: str) -> np.ndarray:
    words = [word for node in root.findall(path) for word in (node.text or "").split()]
    try:
        values = np.array(words, float)
    except ValueError:
        values = np.array([])
    if not values.size or not np.isfinite(values).all():
        raise DFTError("no_result", f"pw.x's XML file has no finite {path}")
    return values
