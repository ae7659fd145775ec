"""Whole campaigns through the engines' own processes, with real Slurm, mongod and pw.x."""

import json
import subprocess
from pathlib import Path

import bson
import pytest
from engines import Runner, program
from servers import guarded_mongod, one_node_slurm, printed, wait_for
from support import CHEAP_OPTIONS, TINY, table_row, write_tiny_dataset

from catflow.campaigns.store import open_store
from catflow.core.errors import InputError
from catflow.core.paths import home_dir

pytestmark = pytest.mark.usefixtures("projects")

MINI = ("relax_and_validate", "--dataset=mini", "--id=H_Al100", "--name=part", *CHEAP_OPTIONS)
INIT = ("cluster", "init", "--poll-seconds=1")
FIGURES = ("n", "n_failed", "mean_delta_e", "mean_rmsd", "median_steps", "median_dft_fmax")


def jf(*arguments):
    done = subprocess.run([program("jf"), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def lpad(*arguments):
    return printed(program("lpad"), "-l", home_dir() / "fireworks/my_launchpad.yaml", *arguments)


def figures(cli):
    return [table_row(cli, "part")[name] for name in FIGURES]


@pytest.fixture
def local_figures(cli, monkeypatch, tmp_path, cache={}):  # noqa: B006
    """From a database of their own, and computed once."""
    if not cache:
        with monkeypatch.context() as patch:
            patch.setenv("CATFLOW_HOME", str(tmp_path / "local"))
            assert cli("run", *MINI)[0] == 0
            cache["figures"] = figures(cli)
    assert cache["figures"][:2] == [1, 0]
    return pytest.approx(cache["figures"], abs=1e-6)


def test_jf_submit_on_slurm_gives_the_local_table(cli, monkeypatch, request, caplog):
    with one_node_slurm(monkeypatch):
        expected = request.getfixturevalue("local_figures")
        with pytest.raises(InputError, match="did you mean 'compute'"):
            cli(*INIT, "--cpu-partition=compte")
        cli(*INIT, "--cpu-partition=compute")
        with pytest.raises(InputError, match=r"Slurm would refuse .*time limit"):
            cli("run", *MINI, "--engine=jobflow-remote", "--set=cluster.max_hours=3")
        project = Path("projects/catflow.yaml")
        project.write_text(
            project.read_text().replace("runner:", "runner:\n  max_step_attempts: 0")
        )
        assert "1 ML and 2 DFT" in jf("submit", *MINI)
        printed("scontrol", "update", "partition=compute", "state=drain")
        with Runner("jobflow-remote"):
            # The runner gives up on the first refusal, and that must count against no job.
            wait_for(lambda: cli("status") and "Required partition not available" in caplog.text)
            printed("scontrol", "update", "partition=compute", "state=up")
            assert cli("advance", "--watch")[0] == 0
        assert figures(cli) == expected
        with open_store() as store:
            assert store.summaries.find_one("part")["n"] == 1
        jobs = printed("squeue", "--states=all", "--noheader", "--format=%j|%C|%l").splitlines()
        assert sorted(job.split("|")[1:] for job in jobs) == [["1", "15:00"]] * 2 + [["2", "15:00"]]

        with Runner("fireworks"):
            code, report = cli("cluster", "check", "--engine=fireworks", "--minutes=3")
        assert code == 0, report
        assert "on 2 ranks: version 7" in report


def test_fireworks_workers_give_the_local_table(cli, local_figures):
    cli(*INIT, "--scheduler=shell")
    jf("submit", *MINI, "--engine=fireworks")
    with Runner("fireworks"):
        assert cli("advance", "--watch")[0] == 0
    assert figures(cli) == local_figures
    workflow = json.loads(lpad("get_wflows", "--name=part", "--display_format=more"))
    assert workflow["state"] == "COMPLETED"
    names = {name.partition("--")[0] for name in workflow["states"]}
    assert names == {"relax", "H_Al100 predicted", "H_Al100 reference"}


def test_a_worker_without_pw_x_is_ready_only_for_pyscf(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("CATFLOW_PW_X", str(tmp_path / "absent"))
    cli(*INIT, "--scheduler=shell")
    check = ("cluster", "check", "--engine=fireworks", "--minutes=3")
    with Runner("fireworks"):
        (usual, report), (molecular, _) = cli(*check), cli(*check, "--code=pyscf")
    assert (usual, report.count("NOT READY"), molecular) == (1, 1, 0)


def test_a_guarded_server_works_and_its_password_stays_in_the_settings(cli, monkeypatch, tmp_path):
    write_tiny_dataset(1)
    with guarded_mongod(tmp_path / "server", "hunter2") as uri:
        with monkeypatch.context() as patch:
            patch.setenv("CATFLOW_MONGO_URI", uri)
            said = cli(*INIT, "--scheduler=shell")[1]
        said += jf("submit", *TINY, "--name=a")
        said += jf("submit", *TINY, "--name=b", "--engine=fireworks", "--set=relax.max_steps=0")
        with Runner("jobflow-remote"), Runner("fireworks"):
            assert cli("advance", "--watch")[0] == 0
            code, report = cli("cluster", "check", "--minutes=3")
        assert (code, report.count(": ready")) == (0, 2)
        assert table_row(cli, "a")["n"] == table_row(cli, "b")["n"] == 1
        said += report + cli("status")[1] + cli("db", "uri")[1]
        with open_store() as store:
            for name in store.database.list_collection_names():
                if not name.startswith("system."):
                    said += repr(list(map(bson.encode, store.database[name].find())))
    assert "hunter2" not in said
    files = (path for path in tmp_path.rglob("*") if path.is_file())
    holders = [path for path in files if b"hunter2" in path.read_bytes()]
    assert {path.name for path in holders} == {"mongo_uri", "catflow.yaml", "my_launchpad.yaml"}
    assert all(Path(path).stat().st_mode & 0o077 == 0 for path in holders)
