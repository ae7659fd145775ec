"""Running VASP through atomate2's Maker, inside the caller's own job."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from atomate2 import SETTINGS
from atomate2.vasp.jobs.base import BaseVaspMaker
from atomate2.vasp.sets.base import VaspInputGenerator
from custodian.custodian import CustodianError
from pymatgen.io.vasp import Poscar, VaspInput

from catflow.core.errors import one_line
from catflow.dft.interface import DFTError, DFTResult
from catflow.dft.vasp import installation, recovery
from catflow.dft.vasp.calculation import Calculation
from catflow.dft.vasp.inputs import Relaxation
from catflow.dft.vasp.launch import supervised
from catflow.dft.vasp.progress import Progress
from catflow.structures.system import System

log = logging.getLogger(__name__)

POLL_SECONDS = 0.1  # for the end of VASP
MONITOR_SECONDS = 300  # between two looks at a running relaxation


@dataclass
class ExactInputs(VaspInputGenerator):
    """Files that are written as they are. The base class would add tags and swap POTCARs."""

    files: dict[str, str] = field(default_factory=dict, repr=False)

    def get_input_set(self, *_: Any, **__: Any) -> VaspInput:
        return VaspInput({}, None, None, None, optional_files=self.files)  # type: ignore[arg-type]


def run_vasp(
    system: System,
    calculation: Calculation,
    folder: Path,
    relaxation: Relaxation | None,
    keep_density: bool = False,
) -> DFTResult:
    """Run a single point or a relaxation in `folder`, or go on with the one that is there."""
    vasp = installation.executable()
    potcar = str(installation.potcar(calculation.settings, calculation.potcars))
    folder.mkdir(parents=True, exist_ok=True)
    progress = Progress(system, calculation, folder.absolute(), relaxation, keep_density)
    try:
        return _resume(progress, vasp, potcar)
    finally:
        if not (keep_density and progress.journal.density):
            calculation.clean(folder)


def _resume(progress: Progress, vasp: Path, potcar: str) -> DFTResult:
    try:
        run = progress.read()
    except DFTError:
        run = None  # an earlier call has reported it, and the cause may have been mended since
    if result := progress.result(run):
        return result
    if recovery.is_out_of_time():
        raise progress.error("wall_time", "too little of the job's time is left for VASP", True)
    if progress.journal.running:
        progress.journal.corrections.append({"failure": "interrupted", "remedy": "resumed"})
    files = progress.next_start(run) | {"POTCAR": potcar}
    try:
        return _see_through(progress, vasp, files)
    except DFTError:
        progress.finish(wrote_density=False)
        raise


def _see_through(progress: Progress, vasp: Path, files: dict[str, str]) -> DFTResult:
    """vasprun.xml decides. VASP may crash after its last step, or atomate2's parsers fail."""
    problem, ended_well = "it gave no result", True
    try:
        _make(progress, vasp, files)
    except DFTError:
        raise
    except Exception as error:
        problem, ended_well = one_line(error), not isinstance(error, CustodianError | OSError)
        log.debug("atomate2 did not finish in %s", progress.folder, exc_info=True)
    if result := progress.result(progress.read()):
        progress.finish(wrote_density=progress.keep_density and ended_well)
        return result
    raise progress.error("not_run", f"VASP could not be run: {problem}", transient=True)


def _make(progress: Progress, vasp: Path, files: dict[str, str]) -> None:
    with (
        supervised(vasp, recovery.seconds_for_vasp()) as command,
        chdir(progress.folder),
        _unzipped_and_quiet(),
    ):
        maker = BaseVaspMaker(
            name="relax" if progress.relaxation else "static",
            input_set_generator=ExactInputs(files=files),
            write_input_set_kwargs={"apply_incar_updates": False},  # those of ~/.atomate2.yaml
            run_vasp_kwargs={
                "vasp_cmd": command,
                "handlers": [recovery.Recovery(progress), recovery.StallMonitor(progress)],
                # Recovery sets the limits. The monitor's stops count here too.
                "max_errors": 2 * recovery.MAX_CORRECTIONS + 1,
                "scratch_dir": None,
                "vasp_job_kwargs": {"auto_gamma": False, "backup": False},
                "custodian_kwargs": {
                    "polling_time_step": POLL_SECONDS,
                    "monitor_freq": round(MONITOR_SECONDS / POLL_SECONDS),
                },
            },
            task_document_kwargs={
                "run_bader": False,
                "run_ddec6": False,
                "store_volumetric_data": (),
                "store_additional_json": False,
            },
            stop_children_kwargs={"handle_unsuccessful": False},
        )
        structure = Poscar.from_str(files["POSCAR"]).structure
        maker.make.original(maker, structure)  # type: ignore[attr-defined]


@contextmanager
def _unzipped_and_quiet() -> Iterator[None]:
    """atomate2 would gzip the WAVECAR after every run, and custodian log what a result records."""
    loggers = map(logging.getLogger, ("custodian", "VasprunXMLValidator", "emmet"))
    zips, levels = SETTINGS.VASP_ZIP_FILES, {logger: logger.level for logger in loggers}
    SETTINGS.VASP_ZIP_FILES = False
    for logger in levels:
        logger.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        SETTINGS.VASP_ZIP_FILES = zips
        for logger, level in levels.items():
            logger.setLevel(level)
