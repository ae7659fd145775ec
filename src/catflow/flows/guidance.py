"""A DFT relaxation that a potential guides."""

from pathlib import Path

from catflow.dft.interface import Calculation, DFTError, DFTResult
from catflow.potentials.loading import get_potential
from catflow.structures.system import System


def guided(
    calculation: Calculation, system: System, folder: Path, guide: str, fmax: float, max_steps: int
) -> DFTResult:
    """Like `Calculation.relax`. Its SCF iterations and corrections are those of this process."""
    from catflow.relaxation.guided import guided_relaxation

    runs: list[DFTResult] = []

    def evaluate(geometry: System) -> DFTResult:
        runs.append(calculation.single_point(geometry, folder, keep_density=True))
        return runs[-1]

    potential, journal = get_potential(guide, "none"), folder / "guided.json"
    try:
        end = guided_relaxation(system, potential, evaluate, fmax, max_steps, journal)
    except DFTError as error:
        if not error.transient:  # else the next job goes on from these files
            calculation.clean(folder)
        raise
    calculation.clean(folder)
    return DFTResult(
        energy=end.energy,
        forces=end.forces,
        positions=end.positions,
        scf_iterations=sum(run.scf_iterations for run in runs),
        version=runs[-1].version if runs else "unknown",
        evaluations=end.evaluations,
        corrections=[correction for run in runs for correction in run.corrections],
        start_energy=end.start_energy,
        start_fmax=end.start_fmax,
    )
