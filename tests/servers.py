"""Real servers on the loopback interface: a one-node Slurm, and a MongoDB that wants a password."""

import getpass
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from pymongo import MongoClient

from catflow.core import programs

SLURM_CONF = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.sock
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=1500
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
EnforcePartLimits=ALL
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=3000
PartitionName=compute Nodes=ALL Default=YES MaxTime=2:00:00
"""


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.1)
    return found


def printed(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def serving(log, *command):
    with Path(log).open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as server:
        try:
            yield
        finally:
            server.terminate()


@contextmanager
def one_node_slurm(monkeypatch):
    """Slurm's commands go to it meanwhile. Without Slurm, the test is skipped."""
    path = f"{os.environ['PATH']}:/usr/sbin"
    found = {name: shutil.which(name, path=path) for name in ("munged", "slurmctld", "slurmd")}
    if not all(found.values()) or not shutil.which("sbatch"):
        assert not os.environ.get("REQUIRE_SLURM")
        pytest.skip("Slurm is absent; on Debian: apt install slurmctld slurmd slurm-client munge")
    with tempfile.TemporaryDirectory(prefix="slurm") as name, ExitStack() as stack:
        folder, host = Path(name), socket.gethostname().partition(".")[0]
        values = {"host": host, "user": getpass.getuser(), "ports": [free_port(), free_port()]}
        (folder / "slurm.conf").write_text(SLURM_CONF.format(folder=folder, **values))
        (folder / "key").touch(0o600)
        (folder / "key").write_bytes(secrets.token_bytes(128))
        monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        files = {"socket": "munge.sock", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        options = [f"--{option}={folder / file}" for option, file in files.items()]
        stack.enter_context(serving("munged.log", found["munged"], "-F", "--force", *options))
        wait_for((folder / "munge.sock").exists)
        for daemon in ("slurmctld", "slurmd"):
            stack.enter_context(serving(f"{daemon}.log", found[daemon], "-D"))
        wait_for(lambda: "idle" in printed("sinfo", "--noheader", "--format=%T").split())
        try:
            yield
        finally:
            printed("scancel", "--partition=compute")
            wait_for(lambda: not printed("squeue", "--noheader"))


@contextmanager
def guarded_mongod(folder, password):
    """Yield the URI of a server that takes only TLS, and only the user `me`."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is absent, so no certificate can be made")
    (folder / "data").mkdir(parents=True)
    key, certificate, port = folder / "key.pem", folder / "certificate.pem", free_port()
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    key.write_text(key.read_text() + certificate.read_text())
    command = [programs.require("mongod"), "--dbpath", folder / "data", "--auth", "--nounixsocket"]
    command += ["--bind_ip", "127.0.0.1", "--port", str(port), "--tlsMode", "requireTLS"]
    command += ["--tlsCertificateKeyFile", key, "--tlsCAFile", certificate]
    with serving(folder / "log", *command, "--tlsAllowConnectionsWithoutCertificates"):
        address = f"127.0.0.1:{port}/lab?tls=true&tlsCAFile={certificate}"
        with MongoClient(f"mongodb://{address}") as client:
            client.admin.command("createUser", "me", pwd=password, roles=["readWriteAnyDatabase"])
        yield f"mongodb://me:{password}@{address}&authSource=admin"
