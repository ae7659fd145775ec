"""Running pw.x."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from catflow.core import programs
from catflow.core.allocation import ONE_THREAD, kpoint_pools, launcher, ranks
from catflow.dft.interface import DFTError, DFTResult
from catflow.dft.qe.inputs import OUTDIR, PREFIX, Calculation, write_input
from catflow.dft.qe.outputs import read_result
from catflow.dft.qe.pseudopotentials import verify
from catflow.structures.system import System

# pw.x frees and allocates its large arrays in every iteration, and glibc would hand them back to
# the system each time.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**31)}
# Runs its arguments, and ends them when its standard input closes. That happens however catflow
# dies, so a killed campaign leaves no pw.x burning core-hours.
LIFELINE = """exec 3<&0; "$@" </dev/null & job=$!
(read -r _ <&3; kill $job) 2>/dev/null & watcher=$!
wait $job; status=$?; kill $watcher 2>/dev/null; exit $status"""


def run_pw(
    system: System, calculation: Calculation, folder: Path, relax_to: float | None = None
) -> DFTResult:
    """Run a single point (or see `write_input`) in `folder`, leaving its input, log and XML."""
    pw_x, pseudo_dir = programs.require("pw.x"), programs.require("sssp")
    verify(calculation.pseudopotentials.values(), pseudo_dir)
    scratch, xml, log = folder / OUTDIR, folder / "pw.xml", folder / "pw.out"
    folder.mkdir(parents=True, exist_ok=True)
    xml.unlink(missing_ok=True)
    shutil.rmtree(scratch, ignore_errors=True)
    write_input(folder / "pw.in", system, calculation, pseudo_dir, relax_to)
    try:
        status = _execute(pw_x, calculation, folder, log)
        written = scratch / f"{PREFIX}.save" / "data-file-schema.xml"
        if written.exists():
            written.replace(xml)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    try:
        return read_result(xml)
    except DFTError as error:
        message = _complaint(log) or f"{error} (exit code {status})"
        raise DFTError(error.failure, message, transient=True) from error


def _execute(pw_x: Path, calculation: Calculation, folder: Path, log: Path) -> int:
    env = KEEP_FREED_MEMORY | programs.environment(pw_x) | ONE_THREAD
    if os.geteuid() == 0:  # containers often have no other user
        env |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    command = [str(pw_x)]
    if words := launcher(env.get("PATH")):
        command = [*words, *command, "-nk", str(kpoint_pools(ranks(), calculation.kpoints))]
    with (
        log.open("w") as output,
        subprocess.Popen(
            ["sh", "-c", LIFELINE, "sh", *command, "-in", "pw.in"],
            cwd=folder,
            env=env,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        ) as process,
    ):
        return process.wait()


def _complaint(log: Path) -> str | None:
    """pw.x's own error message, if it printed one."""
    found = re.search(r"Error in routine\s+(\S+).*\n\s*(.*)", log.read_text(errors="replace"))
    return found and f"pw.x stopped in {found[1]}: {found[2].strip()}"
