"""A stand-in for VASP. It checks its inputs, and writes VASP's files with EMT's forces.

`install(folder)` gives the environment that makes catflow use it. Three variables steer it:

FAKE_VASP         What each start in a folder does, as in `scf,crash`. Later starts succeed, unless
                  the list ends in `...`, which repeats the last. See MESSAGES and `main`.
FAKE_VASP_ONLY    FAKE_VASP holds only in folders whose path has this text.
FAKE_VASP_EXPECT  JSON of the INCAR tags, `kpoint_length` and `kpoint_rule` that should differ from
                  OC20's. One that is null may have any value.

Each start adds a line to `starts.jsonl` in its folder; `starts(folder)` reads them.
"""

import json
import os
import re
import shlex
import signal
import sys
import time
from pathlib import Path

ELEMENTS = ("H", "C", "N", "O", "Al", "Ni", "Cu", "Pd", "Ag", "Pt", "Au")  # all that EMT has
OC20 = {
    "GGA": "RP",
    "ENCUT": 350,
    "PREC": "Normal",
    "LREAL": "Auto",
    "ISMEAR": 1,
    "SIGMA": 0.2,
    "ISPIN": 1,
    "ISYM": 0,
    "ISIF": 0,
    "LASPH": False,
    "LDIPOL": False,
    "LDAU": False,
    "kpoint_length": 40,
}
DEFAULTS = {"NELM": 60, "EDIFF": 1e-4, "NBANDS": 40, "EDIFFG": 0.0, "ISTART": 0, "LORBIT": 0}
DEFAULTS |= {"LASPH": False, "LDIPOL": False, "LDAU": False, "LHFCALC": False, "LWAVE": True}
# It prints one of these and stops.
MESSAGES = {
    "crash": "forrtl: severe (174): SIGSEGV, segmentation fault occurred",
    "edddav": "Error EDDDAV: Call to ZHEGV failed. Returncode = 7 1 8",
    "bands": "TOO FEW BANDS",
    "wavecar": "ERROR: while reading WAVECAR, plane wave coefficients changed",
    "rspher": "ERROR RSPHER",
    "memory": "forrtl: severe (41): insufficient virtual memory",
    "disk": "forrtl: No space left on device",
}
ENTROPY = 0.01  # eV between the free energy, which is EMT's, and the energy at zero smearing
POTCAR = """ PAW_PBE {0} 01Jan2000
 1.0
 parameters from PSCTR are:
   VRHFIN ={0}: made up
   LEXCH  = PE
   TITEL  = PAW_PBE {0} 01Jan2000
   POMASS = 1.0; ZVAL = 1.0
   ENMAX  = 250.0; ENMIN = 200.0 eV
 END of PSCTR-controll parameters
 local part
 1.0 2.0 3.0
 End of Dataset
"""
OUTCAR = """ vasp.5.4.4
   number of bands    NBANDS= {NBANDS}
   total plane-waves  NPLWV = 1000
   IBRION = {IBRION}
"""


def install(folder):
    """Write the executable and made-up POTCARs, and return the variables that select them.

    pymatgen reads PMG_VASP_PSP_DIR only once. Within the tests' own process, call `use`.
    """
    library = Path(folder, "potcars", "POT_GGA_PAW_PBE_54")
    library.mkdir(parents=True, exist_ok=True)
    for element in ELEMENTS:
        (library / f"POTCAR.{element}").write_text(POTCAR.format(element))
    program = Path(folder, "vasp_std")
    program.write_text(f"#!/bin/sh\nexec {shlex.join([sys.executable, '-P', __file__])}\n")
    program.chmod(0o755)
    return {"CATFLOW_VASP": str(program), "PMG_VASP_PSP_DIR": str(library.parent)}


def use(folder, monkeypatch):
    """Install the stand-in, for this process and for those that it starts."""
    from pymatgen.core import SETTINGS

    environment = install(folder)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setitem(SETTINGS, "PMG_VASP_PSP_DIR", environment["PMG_VASP_PSP_DIR"])
    return environment


def starts(folder):
    """The `incar`, `pid` and `wavecar` (whether it found one) of each start in a folder."""
    log = Path(folder, "starts.jsonl")
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def read_incar(text):
    def typed(word):
        try:
            return json.loads({".TRUE.": "true", ".FALSE.": "false"}.get(word, word))
        except ValueError:
            return word

    return {name: typed(word) for name, word in re.findall(r"^(\w+) *= *(.*)$", text, re.M)}


def main():
    """Besides MESSAGES: `scf` converges no SCF, `first_scf` all but the first, and `stopcar` ends
    one early. `smearing` and `mesh` use others than were asked for. After two ionic steps `kill`
    dies, `zbrent` fails, and `hang` waits; `stall` waits after one good step and three unconverged
    ones. `late_crash` dies after its last step, while it writes the WAVECAR.
    """
    mode = _mode()
    incar = read_incar(Path("INCAR").read_text())
    with Path("starts.jsonl").open("a") as log:
        start = {"incar": incar, "pid": os.getpid(), "wavecar": Path("WAVECAR").exists()}
        print(json.dumps(start), file=log)
    tags = DEFAULTS | incar
    Path("OUTCAR").write_text(OUTCAR.format(**tags))
    if mode in MESSAGES:
        print(MESSAGES[mode])
        sys.exit(1)
    atoms, species = _read_poscar()
    titles = re.findall(r"TITEL *= *(.*)", Path("POTCAR").read_text())
    style, mesh = Path("KPOINTS").read_text().splitlines()[2:4]
    mesh = [int(count) for count in mesh.split()]
    _check(atoms, species, tags, titles, style, mesh)
    tags["SIGMA"] = 0.05 if mode == "smearing" else tags["SIGMA"]
    mesh[0] += mode == "mesh"
    with Path("vasprun.xml").open("w", buffering=1) as xml:
        xml.write(_header(atoms, incar, tags, titles, mesh))
        for done, energy, forces in _steps(atoms, tags, mode):
            xml.write(_calculation(atoms, energy, forces, _iterations(mode, tags, done)))
            if (mode, done) in {("kill", 2), ("zbrent", 2), ("hang", 2), ("stall", 4)}:
                xml.write(" <calculation>\n  <scstep>\n   <ener")
                xml.flush()
                _stop(mode)
        if mode == "late_crash":
            Path("WAVECAR").write_text("orb")
            _stop("kill")
        xml.write(_structure(atoms, ' name="finalpos"') + "</modeling>\n")
    Path("CONTCAR").write_text(_contcar(atoms))
    Path("OSZICAR").write_text(f"{done} F= {energy:.8E} E0= {energy + ENTROPY:.8E}  d E =0.0\n")
    Path("WAVECAR").write_text("orbitals" if tags["LWAVE"] else "")


def _read_poscar():
    """The atoms and the line of elements. ASE wrote the file, so it is not left to read it too."""
    from ase import Atoms

    rows = [line.split() for line in Path("POSCAR").read_text().splitlines()]
    cell = [[float(x) * float(rows[1][0]) for x in row] for row in rows[2:5]]
    symbols = [name for name, count in zip(*rows[5:7], strict=True) for _ in range(int(count))]
    (coordinates, *_), *sites = rows[7 + (rows[7][0] == "Selective") :]
    assert coordinates == "Cartesian"
    atoms = Atoms(symbols, [[float(x) for x in site[:3]] for site in sites], cell=cell, pbc=True)
    atoms.info["fixed"] = [site[3:] == ["F"] * 3 for site in sites]
    return atoms, rows[5]


def _contcar(atoms):
    sites = [" ".join(map(str, row)) for row in atoms.get_scaled_positions()]
    return "\n".join([*Path("POSCAR").read_text().splitlines()[:7], "Direct", *sites, ""])


def _mode():
    if os.environ.get("FAKE_VASP_ONLY", "") not in str(Path.cwd()):
        return "ok"
    modes, start = os.environ.get("FAKE_VASP", "").split(","), len(starts("."))
    if modes[-1] == "...":
        return modes[min(start, len(modes) - 2)]
    return modes[start] if start < len(modes) else "ok"


def _stop(mode):
    if mode == "zbrent":
        print("ZBRENT: fatal error: bracketing interval incorrect")
        sys.exit(1)
    if mode in ("hang", "stall"):
        Path("WAVECAR").write_text("orb")
        Path("waiting").touch()
        time.sleep(60)
    os.kill(os.getpid(), signal.SIGKILL)


def _check(atoms, species, tags, titles, style, mesh):
    expected = OC20 | json.loads(os.environ.get("FAKE_VASP_EXPECT", "{}"))
    length = expected.pop("kpoint_length")
    is_oc20 = expected.pop("kpoint_rule", "oc20") == "oc20"
    inverse = 1 / abs(atoms.cell[:]).max(axis=1) if is_oc20 else atoms.cell.reciprocal().lengths()
    by_formula = [max(1, round(length * size)) for size in inverse]
    rules = {
        f"{name} is {value}": value in (None, tags.get(name)) for name, value in expected.items()
    }
    rules |= {
        "POTCAR follows POSCAR": [title.split()[1] for title in titles] == species,
        "each element comes once": len(set(species)) == len(species),
        "the cell is right-handed": atoms.cell.handedness == 1,
        "the mesh is Monkhorst-Pack": style.startswith("M"),
        "the mesh follows the rule": all(
            n in (1, m) for n, m in zip(mesh, by_formula, strict=True)
        ),
        "a relaxation stops on forces": tags["NSW"] == 0 or tags["EDIFFG"] < 0,
        "the WAVECAR is whole": not Path("WAVECAR").exists()
        or Path("WAVECAR").read_text() == "orbitals",
    }
    if broken := [rule for rule, holds in rules.items() if not holds]:
        sys.exit(f"Error reading item: the stand-in expects that {', '.join(broken)}")


def _steps(atoms, tags, mode):
    """The count, energy and forces of each geometry, at which `atoms` then are."""
    if mode in ("scf", "stopcar", "smearing", "mesh"):  # nobody may use these numbers
        yield 1, -1000.0, 0 * atoms.positions
        return

    from ase.calculators.emt import EMT

    atoms.calc = EMT()
    evaluations = [None]
    if tags["NSW"]:
        from ase.constraints import FixAtoms
        from ase.optimize.bfgs import BFGS

        atoms.set_constraint(FixAtoms(mask=atoms.info["fixed"]))
        evaluations = BFGS(atoms, logfile=None).irun(-tags["EDIFFG"])
    for done, _ in zip(range(1, max(1, tags["NSW"]) + 1), evaluations, strict=False):
        yield done, atoms.get_potential_energy(), atoms.get_forces(apply_constraint=False)


def _iterations(mode, tags, step):
    """How far each SCF iteration is from the last one, in eV."""
    if mode == "scf" or mode == ("first_scf" if step == 1 else "stall"):
        return [0.5 * (n % 2) for n in reversed(range(tags["NELM"]))]
    if mode == "stopcar":
        return [10.0, 1.0, 0.0]
    errors = [tags["EDIFF"] / 2, 0.0]
    return [0.01, *errors] if tags["ISTART"] else [100.0, 10.0, 1.0, 0.1, 0.01, *errors]


def _items(tags):
    kinds = {bool: "logical", int: "int", float: "float", str: "string"}
    return "".join(
        f'<i type="{kinds[type(v)]}" name="{name}">{str(v)[0] if type(v) is bool else v}</i>\n'
        for name, v in tags.items()
    )


def _rows(name, rows):
    lines = "".join(f"<v>{' '.join(f'{x:.8f}' for x in row)}</v>\n" for row in rows)
    return f'<varray name="{name}">\n{lines}</varray>\n'


def _structure(atoms, name=""):
    basis, wrapped = _rows("basis", atoms.cell), _rows("positions", atoms.get_scaled_positions())
    return f"<structure{name}><crystal>{basis}</crystal>{wrapped}</structure>\n"


def _header(atoms, incar, tags, titles, mesh):
    used = tags | {"ENMAX": float(tags["ENCUT"]), "LREAL": bool(tags["LREAL"])}
    used |= {"PREC": tags["PREC"].lower()[:6], "NELECT": float(len(atoms))}
    used = {name: value for name, value in used.items() if name not in ("ENCUT", "MAGMOM", "DIPOL")}
    ions = "".join(f"<rc><c>{symbol}</c><c>1</c></rc>" for symbol in atoms.symbols)
    kinds = "".join(f"<rc>{'<c>1</c>' * 4}<c>{title}</c></rc>" for title in titles)
    return f"""<?xml version="1.0" encoding="ISO-8859-1"?>
<modeling>
<generator>{_items({"program": "vasp", "version": "5.4.4.stand-in"})}</generator>
<incar>{_items({name: incar[name] for name in incar.keys() - {"MAGMOM", "DIPOL"}})}</incar>
<kpoints><generation param="Monkhorst-Pack">
<v type="int" name="divisions">{" ".join(map(str, mesh))}</v></generation>
{_rows("kpointlist", [(0, 0, 0)])}{_rows("weights", [(1,)])}</kpoints>
<parameters>{_items(used)}</parameters>
<atominfo><array name="atoms"><set>{ions}</set></array>
<array name="atomtypes"><set>{kinds}</set></array></atominfo>
{_structure(atoms, ' name="initialpos"')}"""


def _calculation(atoms, energy, forces, errors):
    def energies(free):
        values = {"e_fr_energy": free, "e_wo_entrp": free + 2 * ENTROPY}
        values["e_0_energy"] = free + ENTROPY
        return f"<energy>{_items({name: float(x) for name, x in values.items()})}</energy>"

    scf = "".join(f"<scstep>{energies(energy + error)}</scstep>\n" for error in errors)
    levels = '<set comment="kpoint 1"><r>-1.0 1.0</r><r>1.0 0.0</r></set>'
    levels = f'<set><set comment="spin 1">{levels}</set></set>'
    return (
        f"<calculation>\n{scf}{_structure(atoms)}{_rows('forces', forces)}{energies(energy)}"
        f"<eigenvalues><array>{levels}</array></eigenvalues></calculation>\n"
    )


if __name__ == "__main__":
    main()
