"""A damaged XML file gives no result, which the callers report as output that was cut short."""

import re
from pathlib import Path

import numpy as np
import pytest
from support import shared

from catflow.dft.qe.outputs import read_report

PW_XML = b"""<?xml version="1.0" encoding="UTF-8"?>
<espresso><general_info><creator VERSION="7.5"/></general_info>
<output>
<convergence_info><scf_conv><convergence_achieved>true</convergence_achieved>
<n_scf_steps>6</n_scf_steps></scf_conv></convergence_info>
<atomic_structure><atomic_positions>
<atom>0.0 0.0 1.0</atom>
<atom>0.0 0.0 2.4</atom>
</atomic_positions></atomic_structure>
<total_energy><etot>-1.125</etot></total_energy>
<band_structure><nbnd>2</nbnd><ks_energies><occupations>1.0 0.0</occupations></ks_energies>
</band_structure>
<forces>
0.0 0.0 0.25
0.0 0.0 -0.25
</forces>
</output>
<exit_status>0</exit_status>
</espresso>"""


def read_as(reader, content):
    Path("out.xml").write_bytes(content)
    return reader(Path("out.xml"))


def damaged(content, count):
    """Copies that have lost a line, or have a byte changed, in turn."""
    rng, lines = np.random.default_rng(0), content.splitlines(keepends=True)
    for _ in range(count):
        line, place = rng.integers(len(lines)), rng.integers(len(content))
        yield b"".join(lines[:line] + lines[line + 1 :])
        yield content[:place] + rng.bytes(1) + content[place + 1 :]


def assert_is_sound(result, atoms):
    assert result.forces.shape == result.positions.shape == (atoms, 3)
    assert np.isfinite([result.energy, *result.forces.flat, *result.positions.flat]).all()


def test_pw_xml_cut_anywhere_gives_nothing():
    assert len(read_as(read_report, PW_XML).converged) == 1
    assert [end for end in range(len(PW_XML)) if read_as(read_report, PW_XML[:end])] == []


@pytest.mark.parametrize(
    ("old", "new"),
    [(b"-1.125", b"NaN"), (b"0.25", b"****"), (b"0.0 0.0 0.25", b""), (b"UTF-8", b"UTF-9")],
)
def test_pw_xml_with_a_number_lost_gives_nothing(old, new):
    assert read_as(read_report, PW_XML.replace(old, new)) is None


def test_damaged_pw_xml_gives_nothing_or_whole_results():
    reports = [read_as(read_report, content) for content in damaged(PW_XML, 200)]
    assert None in reports
    for report in filter(None, reports):
        for result in report.converged:
            assert_is_sound(result, 2)


def test_a_damaged_vasprun_gives_nothing_or_whole_steps():
    pytest.importorskip("atomate2")
    from catflow.dft.vasp.outputs import read_run

    whole = shared("vasp/Ir12Re4_vasprun.xml").read_bytes()
    # Without what is never parsed, nearly all of the damage falls on what is.
    whole = re.sub(rb"(?s)<(eigenvalues|dos|projected)>.*?</\1>", b"", whole)
    assert read_as(read_run, whole).steps[0].converged
    short_of_a_force = re.sub(rb'(name="forces" *>\s*)<v>.*', rb"\1", whole)
    for content in (short_of_a_force, whole.replace(b"ENMAX", b"ENMAY")):
        assert read_as(read_run, content) is None
    for run in filter(None, (read_as(read_run, content) for content in damaged(whole, 25))):
        assert run.steps
        for step in (step for step in run.steps if step.converged):
            assert_is_sound(step, 16)
