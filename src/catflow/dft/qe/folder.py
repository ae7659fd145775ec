"""The files of pw.x runs."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

from catflow.core.paths import replacing

PREFIX = "pwscf"
OUTDIR = "scratch"


class Folder:
    """The input, the logs and `pw.xml` stay. The rest is scratch, from which a run can go on."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.input, self.log, self.kept_xml = path / "pw.in", path / "pw.out", path / "pw.xml"
        self.steps = path / "steps.json"  # each geometry that a relaxation has evaluated
        self.recovery = path / "recovery.json"  # whose scratch this is, and the remedies in force
        self.crash = path / "CRASH"
        self.scratch = path / OUTDIR
        self.xml = self.scratch / f"{PREFIX}.save" / "data-file-schema.xml"

    @property
    def has_density(self) -> bool:
        """Whether an earlier run has left one."""
        return any(self.xml.parent.glob("charge-density*"))

    @property
    def has_optimiser(self) -> bool:
        """Whether an unfinished relaxation has left its history."""
        return any((self.scratch / f"{PREFIX}.{kind}").exists() for kind in ("bfgs", "md"))

    def read_log(self) -> str:
        """What pw.x has printed so far, and the complaints of ranks that do not print."""
        crash = self.crash.read_text(errors="replace") if self.crash.exists() else ""
        complaints = re.sub(r"from (\S+) : error #\s*(\S+)", r"Error in routine \1 (\2):", crash)
        return self.log.read_text(errors="replace") + complaints

    def make_way(self) -> None:
        """Number the log of an unfinished run, and drop what would resume it within an SCF."""
        if self.log.exists() and not self.kept_xml.exists():
            self.log.replace(self.path / f"pw.{len(list(self.path.glob('pw.*.out'))) + 1}.out")
        self.kept_xml.unlink(missing_ok=True)
        self.crash.unlink(missing_ok=True)
        self._remove(*(f"{PREFIX}.{kind}*" for kind in ("EXIT", "restart", "mix", "wfc")))
        self.scratch.mkdir(parents=True, exist_ok=True)

    def ask_to_stop(self) -> None:
        """pw.x looks for this file between k-points, saves its density and ends."""
        (self.scratch / f"{PREFIX}.EXIT").touch()

    def forget_density(self) -> None:
        """The next run starts from the atoms' densities."""
        self._remove("*.save/charge-density*", "*.save/paw.txt", "*.save/wfc*", "*.update")

    def forget_optimiser(self) -> None:
        """The next relaxation starts with a new Hessian."""
        self._remove("*.bfgs", "*.md", "*.update")

    def forget_all(self) -> None:
        """The next run starts from scratch."""
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.crash.unlink(missing_ok=True)

    def clean(self) -> None:
        """Remove all but what stays."""
        self.forget_all()
        self.recovery.unlink(missing_ok=True)

    def _remove(self, *patterns: str) -> None:
        for pattern in patterns:
            for path in self.scratch.glob(pattern):
                path.unlink()


def read_note(path: Path) -> dict[str, Any]:
    """What `write_note` left, or nothing if it cannot be read."""
    try:
        return dict(json.loads(path.read_text()))
    except (OSError, ValueError):
        return {}


def write_note(path: Path, **values: Any) -> None:
    """Plain values and arrays, written whole or not at all."""
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(values, default=lambda array: array.tolist()))
