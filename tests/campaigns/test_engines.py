"""What the planner makes of queued, failed and killed jobs."""

import subprocess
from pathlib import Path

import psutil
import pytest
from engines import ENGINES, Runner, kill_tree, program
from fireworks import FWorker, LaunchPad
from fireworks.core.rocket_launcher import launch_rocket
from fireworks.user_objects.queue_adapters.common_adapter import CommonAdapter
from hypothesis import given
from hypothesis import strategies as st
from jobflow_remote.config.base import Project
from servers import wait_for
from support import TINY, table_row, write_tiny_dataset

from catflow.campaigns import attempts, planner
from catflow.campaigns.campaign import take_up
from catflow.campaigns.engines.remote import RemoteEngine
from catflow.campaigns.engines.resources import ClusterSettings, request
from catflow.cli.launch import submit
from catflow.core.config import build, read_yaml
from catflow.core.errors import CatflowError, InputError
from catflow.core.paths import bundled, home_dir

MODEL = """
from pathlib import Path
from ase.calculators.morse import MorsePotential
def make():
    if Path(__file__).with_name("broken").exists():
        raise RuntimeError("no GPU today")
    return MorsePotential(r0=0.8)
"""
SETTINGS = [option.removeprefix("--set=") for option in TINY[2:]]
each_engine = pytest.mark.parametrize("engine", ENGINES)


@pytest.fixture
def cluster(projects, store, cli):
    cli("cluster", "init", "--scheduler=shell", "--poll-seconds=1")
    Path("model.py").write_text(MODEL)


def send(engine, *settings, name="c"):
    options = {"dataset": ["tiny.extxyz"], "potential": "model.py:make", "name": name}
    submit("relax_and_validate", engine=engine, assignments=[*SETTINGS, *settings], **options)


def queued(store):
    """How many jobs both engines have ever been given."""
    names = store.database.list_collection_names()
    queues = [name for name in names if name == "fireworks" or name.endswith("_jobs")]
    return sum(store.database[name].count_documents({}) for name in queues)


def launchpad_file():
    return home_dir() / "fireworks/my_launchpad.yaml"


def work_off():
    """Run all FireWorks jobs in this process."""
    pad = LaunchPad.from_dict(read_yaml(launchpad_file()))
    while pad.run_exists():
        launch_rocket(pad, FWorker())


def stage(cli, title):
    """Done, running, waiting, failed and not submitted."""
    (line,) = (line for line in cli("status", "c")[1].splitlines() if line.startswith(title))
    return [int(count) for count in line.removeprefix(title).split()]


@each_engine
def test_nothing_in_flight_is_submitted_twice_and_cancel_frees_it(cluster, store, cli, engine):
    write_tiny_dataset(2)
    send(engine)
    for other in ENGINES:
        send(other, name=other)
    assert (queued(store), stage(cli, "DFT at the reference")) == (5, [0, 0, 2, 0, 0])
    assert "5 jobs go on, as" in cli("cancel", "c")[1]
    assert "5 jobs stopped" in [cli("cancel", other)[1] for other in ENGINES][-1]
    cli("advance")
    assert (queued(store), stage(cli, "DFT at the reference")) == (5, [0, 0, 0, 0, 2])
    cli("advance", "c")
    assert (queued(store), len(attempts.running(store))) == (10, 6)


def test_jobs_that_cannot_be_reached_are_not_called_stopped(cluster, store, cli):
    write_tiny_dataset(1)
    send("jobflow-remote")
    project = Path("projects/catflow.yaml")
    project.write_text(project.read_text().replace("mongodb://", "mongodb://me:a/hunter2@"))
    with pytest.raises(CatflowError, match="some jobs run on"):
        cli("cancel", "c")
    assert len(attempts.running(store)) == 3
    with pytest.raises(InputError) as error:
        send("jobflow-remote")
    assert "hunter2" not in str(error.value)


def test_a_job_that_is_refused_during_a_poll_has_not_failed(cluster, store, cli, monkeypatch):
    write_tiny_dataset(1)
    send("jobflow-remote")
    restore = RemoteEngine._wait_for_scheduler
    refusal = {"state": "REMOTE_ERROR", "previous_state": "UPLOADED"}
    refusal["remote.error"] = "submission failed"

    def refuse_afterwards(engine):
        restore(engine)
        engine.controller.jobs.update_many({"state": "READY"}, {"$set": refusal})

    monkeypatch.setattr(RemoteEngine, "_wait_for_scheduler", refuse_afterwards)
    cli("advance", "c")
    assert (queued(store), stage(cli, "DFT at the reference")) == (3, [0, 0, 1, 0, 0])


def test_users_of_one_server_keep_to_their_own_campaigns(cluster, store, cli, monkeypatch):
    write_tiny_dataset(1)
    mine = FWorker.from_dict(read_yaml(home_dir() / "fireworks/gpu/my_fworker.yaml"))
    pad = LaunchPad.from_dict(read_yaml(launchpad_file()))
    with monkeypatch.context() as patch:
        patch.setenv("LOGNAME", "colleague")
        send("fireworks")
    assert (pad.run_exists(), pad.run_exists(mine), take_up(store, [])) == (True, False, [])
    with pytest.raises(InputError, match="another user's"):
        send("fireworks")
    send("fireworks", "relax.max_steps=2", name="mine")
    assert (pad.run_exists(mine), take_up(store, [])) == (True, ["mine"])


@each_engine
def test_a_mistyped_worker_is_refused_before_anything_is_stored(cluster, store, engine):
    write_tiny_dataset(1)
    with pytest.raises(InputError, match="unknown worker 'cpux'; did you mean 'cpu'"):
        send(engine, "cluster.cpu_worker=cpux")
    assert (queued(store), store.campaign_names()) == (0, [])


def test_two_submitters_at_once_duplicate_nothing(cluster, store):
    write_tiny_dataset(40)
    commands = ([program("jf"), "submit", *TINY, f"--engine={engine}"] for engine in ENGINES)
    submitters = [subprocess.Popen(command) for command in commands]
    assert [submitter.wait() for submitter in submitters] == [0, 0]
    assert (queued(store), len(attempts.running(store))) == (81, 120)
    assert store.members.count_documents({}) == 40


@each_engine
def test_the_dependants_of_a_failed_ml_job_are_submitted_again(cluster, store, cli, engine):
    write_tiny_dataset(1)
    send(engine)
    Path("broken").touch()
    with Runner(engine):
        wait_for(lambda: stage(cli, "ML relaxation")[3] and stage(cli, "DFT at the reference")[0])
    assert "no GPU today" in cli("status")[1]
    assert (stage(cli, "DFT at the ML minimum"), attempts.running(store)) == ([0, 0, 0, 0, 1], {})
    Path("broken").unlink()
    send(engine)
    assert (queued(store), stage(cli, "DFT at the ML minimum")) == (5, [0, 0, 1, 0, 0])


def kill_while_running(store, name):
    job = store.database["fireworks"].find_one({"name": name})["fw_id"]
    command = [program("rlaunch"), "-l", launchpad_file(), "singleshot", "--fw_id", str(job)]
    worker = psutil.Popen(command)
    wait_for(lambda: store.database["catflow_heartbeats"].find_one({"_id": job}))
    kill_tree(worker)
    worker.wait()
    assert store.database["fireworks"].find_one({"fw_id": job})["state"] == "RUNNING"


def test_a_killed_dft_job_counts_as_failed_and_alone_is_redone(cluster, store, cli):
    write_tiny_dataset(3)
    send("fireworks")
    kill_while_running(store, "s1 reference")
    work_off()
    assert [table_row(cli, "c")[figure] for figure in ("n", "n_failed")] == [2, 1]
    assert "1 failed in DFT at the reference: its job was killed" in cli("status")[1]
    send("fireworks")
    work_off()
    assert planner.advance(store, "c") == 0
    assert (queued(store), store.summaries.find_one("c")["n"]) == (8, 3)


def test_a_killed_ml_job_does_not_hold_up_its_dependants(cluster, store, cli):
    write_tiny_dataset(1)
    send("fireworks")
    kill_while_running(store, "relax")
    send("fireworks")
    work_off()
    assert (queued(store), table_row(cli, "c")["n"]) == (5, 1)


def test_init_replaces_nothing_unless_it_is_forced(cluster, cli):
    again = ("cluster", "init", "--scheduler=shell", "--pre-run=module load qe")
    with pytest.raises(InputError, match="--force replaces it"):
        cli(*again)
    assert "module load qe" not in Path("projects/catflow.yaml").read_text()
    cli(*again, "--force")
    assert "module load qe" in Path("projects/catflow.yaml").read_text()


def test_the_engines_accept_the_commented_examples():
    project = Project(**read_yaml(bundled("workflows") / "cluster/jobflow_remote_slurm.yaml"))
    assert build(ClusterSettings, project.metadata["catflow"], "").max_nodes == 2
    worker = project.workers["gpu"]
    assert "--gres=gpu:1" in worker.get_scheduler_io().get_submission_script("", worker.resources)
    adapter = read_yaml(bundled("workflows") / "cluster/fireworks_slurm_qadapter.yaml")
    assert "--mem-per-cpu=2G" in CommonAdapter.from_dict(adapter).get_script_str(".")


@given(
    st.integers(1, 256),
    st.integers(1, 8),
    st.integers(1, 1000),
    st.floats(0, 1e5),
    st.integers(0, 2),
)
def test_a_request_fits_the_cluster_and_a_retry_gets_no_less(cores, nodes, atoms, cost, tries):
    settings = ClusterSettings(cores_per_node=cores, max_nodes=nodes, max_hours=12)
    first, second = (request(settings, "cpu", atoms, cost, tries + more) for more in (0, 1))
    assert 1 <= first.ranks <= first.nodes * cores <= nodes * cores
    assert 15 <= first.minutes <= 12 * 60
    assert second.ranks >= first.ranks
    assert second.ranks * second.minutes >= first.ranks * first.minutes
