"""Kill a worker, the runner, the submitter or mongod at a random moment, and submit again.

    python benchmarks/kills.py [TRIALS] [FIRST]

Each trial takes two tiny structures through a real engine and real pw.x. It passes if it ends with
exactly one result for each key, and with every result that was stored before the kill unchanged.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, chdir, suppress
from itertools import product
from pathlib import Path

import psutil
from engines import ENGINES, Runner, kill_tree, program

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from servers import wait_for
from support import TINY, write_tiny_dataset

from catflow.campaigns.mongod import PrivateServer
from catflow.campaigns.store import Store, open_store
from catflow.core.paths import home_dir

VICTIMS = ("worker", "runner", "submitter", "mongod")
STRUCTURES, JOBS, KEYS = 2, 5, 6
QUICK = ("--potential=ase.calculators.emt:EMT", "--set=cluster.lost_after_seconds=10")


def call(*words: str) -> None:
    """Run a command, which must succeed."""
    done = subprocess.run([program(words[0]), *words[1:]], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def workers() -> list[psutil.Process]:
    """The processes that run this trial's jobs."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            is_worker = {"execution", "rapidfire"} & set(process.cmdline())
            if is_worker and process.environ().get("CATFLOW_HOME") == str(home_dir()):
                found.append(process)
    return found


def interrupted(store: Store, engine: str, victim: str, rng: random.Random) -> list[dict]:
    """Start the campaign, kill the victim, and return the results that were stored by then."""
    submit = [program("jf"), "submit", *TINY, *QUICK, f"--engine={engine}"]
    submitter = psutil.Popen(submit, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    if victim == "submitter":  # it writes only in its last moments
        last = rng.choice([store.campaigns, store.submissions, store.attempts])
        while submitter.poll() is None and not last.find_one():
            pass
        time.sleep(rng.uniform(0, 0.03))
        kill_tree(submitter)
    submitter.wait()
    if victim == "submitter":
        return []
    with Runner(engine) as runner:
        finished = rng.randrange(JOBS)
        wait_for(lambda: store.outputs.count_documents({}) >= finished, 300)
        time.sleep(rng.uniform(0, 1.5))
        call("catflow", "status")  # which collects
        stored = list(store.results.find())
        if victim == "worker":
            wait_for(lambda: workers() or store.outputs.count_documents({}) == JOBS)
            for worker in workers():
                kill_tree(worker)
        elif victim == "mongod":
            psutil.Process(int((home_dir() / "db/pid").read_text())).kill()
        else:
            kill_tree(runner.process)
        time.sleep(1)
    return stored


def trial(engine: str, victim: str, seed: int) -> int:
    """Run one trial in the working folder, and return how many results were at stake."""
    write_tiny_dataset(STRUCTURES)
    call("catflow", "cluster", "init", "--scheduler=shell", "--poll-seconds=1")
    with open_store() as store:
        stored = interrupted(store, engine, victim, random.Random(seed))
    call("jf", "submit", *TINY, *QUICK, f"--engine={engine}")
    with open_store() as store, Runner(engine):
        call("catflow", "advance", "--watch")
        keys = {key for member in store.members.find() for key in member["keys"].values()}
        assert sorted(result["key"] for result in store.results.find()) == sorted(keys)
        assert (len(keys), store.summaries.find_one()["n"]) == (KEYS, STRUCTURES)
        assert all(store.results.find_one(result["_id"]) == result for result in stored)
    return len(stored)


def main(trials: int = 20, first: int = 0) -> None:
    """The trials go through every victim on both engines in turn."""
    cases = list(product(VICTIMS, ENGINES))
    os.environ.pop("CATFLOW_MONGO_URI", None)
    for seed in range(first, trials):
        victim, engine = cases[seed % len(cases)]
        with tempfile.TemporaryDirectory() as folder, chdir(folder), ExitStack() as stack:
            os.environ |= {"CATFLOW_HOME": f"{folder}/home", "JFREMOTE_PROJECTS_FOLDER": folder}
            os.environ["CATFLOW_RANKS"] = "1"
            stack.callback(PrivateServer().unpin)
            stored = trial(engine, victim, seed)
        print(f"{seed:>3} {engine:<16}{victim:<11}passed; {stored} results were stored", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
