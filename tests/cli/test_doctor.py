from pathlib import Path

import pytest

from catflow.campaigns.mongod import PrivateServer


def line(output, name):
    (found,) = (text for text in output.splitlines() if text[9:27].strip() == name)
    return found


@pytest.fixture
def bare_machine(monkeypatch, tmp_path):
    monkeypatch.setenv("CATFLOW_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", "")
    for name in ("CATFLOW_PW_X", "CATFLOW_MONGOD", "CATFLOW_PSEUDO_DIR", "CATFLOW_VASP"):
        monkeypatch.delenv(name, raising=False)


def test_what_is_optional_does_not_fail_a_working_machine(cli, monkeypatch):
    monkeypatch.setenv("CATFLOW_VASP", "absent_program")
    PrivateServer().pin()
    code, output = cli("doctor")
    assert code == 0
    assert " answers at " in line(output, "database")
    assert line(output, "VASP").startswith("absent")
    assert "mini" in line(output, "data sets")


def test_a_bare_machine_is_told_the_command_and_left_as_it_is(cli, bare_machine):
    code, output = cli("doctor")
    assert code == 1
    for name in ("pw.x", "pseudopotentials", "database"):
        assert line(output, name).startswith("MISSING")
        assert "`catflow setup`" in line(output, name)
    assert list(Path().iterdir()) == []


def test_a_program_that_does_not_start_is_missing(cli, bare_machine, monkeypatch):
    Path("pw.x").write_text("#!/bin/sh\necho libmpi.so: not found >&2; exit 127\n")
    Path("pw.x").chmod(0o755)
    monkeypatch.setenv("CATFLOW_PW_X", "./pw.x")
    assert "does not start (libmpi.so: not found)" in line(cli("doctor")[1], "pw.x")


@pytest.mark.parametrize(
    ("uri", "cause"),
    [
        ("mongodb://ann:hunter2@{socket}/?unknown=hunter2", "does not answer"),
        ("mongodb://ann:hunter2@x@{socket}", "not valid"),
    ],
)
def test_no_credential_is_printed(cli, bare_machine, monkeypatch, recwarn, uri, cause):
    monkeypatch.setattr("catflow.cli.doctor.PATIENCE", 0.2)
    monkeypatch.setenv("CATFLOW_MONGO_URI", uri.format(socket=".%2Fabsent.sock"))
    code, output = cli("doctor")
    assert code == 1
    assert cause in line(output, "database")
    assert "hunter2" not in output + "".join(str(warning.message) for warning in recwarn)
