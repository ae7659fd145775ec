"""The FireWorks files of a site."""

import getpass
import json
import shlex
from pathlib import Path
from typing import Any, get_args

from ruamel.yaml.scalarstring import LiteralScalarString

from catflow.campaigns.cluster.site import Site
from catflow.campaigns.engines import slurm
from catflow.campaigns.engines.launchpad import (
    FWORKER,
    LAUNCHER,
    LAUNCHPAD,
    QADAPTER,
    SETTINGS,
    default_folder,
)
from catflow.campaigns.engines.resources import Kind
from catflow.campaigns.store import CLIENT_OPTIONS, Store
from catflow.core.config import yaml_text

SCRIPT = """#!/usr/bin/env bash
# Fetches jobs for both workers until it is stopped. FireWorks' launchers end at any error, such as
# a restart of the database, so each is started again.
set -m
trap 'kill -- $(jobs -p | sed "s/^/-/") 2>/dev/null' EXIT
export FW_CONFIG_FILE={config}
mkdir -p {work} && cd {work} || exit
{loops}
wait
"""
LOOP = "(\n{prelude}\nwhile :; do {command}; sleep {poll}; done\n) </dev/null &"


def fireworks_files(site: Site, store: Store) -> dict[Path, str]:
    """Each file's text, by its path. The LaunchPad lies beside catflow's collections."""
    folder = default_folder()
    launchpad = {"host": store.uri, "uri_mode": True, "name": store.database.name}
    documents: dict[Path, dict[str, Any]] = {
        folder / LAUNCHPAD: launchpad | {"mongoclient_kwargs": dict(CLIENT_OPTIONS)},
        folder / SETTINGS: site.sizing
        | ({"slurm_name": slurm.cluster_name()} if site.scheduler == "slurm" else {}),
        folder / "FW_config.yaml": {
            "LAUNCHPAD_LOC": str(folder / LAUNCHPAD),
            "QUEUE_UPDATE_INTERVAL": 1,  # seconds between two submissions
            "PRINT_FW_JSON": False,
        },
    }
    own_jobs = json.dumps({"spec.owner": getpass.getuser()})  # others may share the LaunchPad
    for kind in get_args(Kind):
        documents[folder / kind / FWORKER] = {"name": kind, "category": kind, "query": own_jobs}
        if site.scheduler == "slurm":
            documents[folder / kind / QADAPTER] = _adapter(site, kind)
    script = SCRIPT.format(
        config=shlex.quote(str(folder / "FW_config.yaml")),
        work=site.work_dir / "fireworks",
        loops="\n".join(_loop(site, kind) for kind in get_args(Kind)),
    )
    return {path: yaml_text(data) for path, data in documents.items()} | {folder / LAUNCHER: script}


def _files(kind: Kind) -> list[str]:
    return ["-l", str(default_folder() / LAUNCHPAD), "-w", str(default_folder() / kind / FWORKER)]


def _adapter(site: Site, kind: Kind) -> dict[str, Any]:
    resources = {{"partition": "queue"}.get(k, k): v for k, v in site.resources(kind).items()}
    return {
        "_fw_name": "CommonAdapter",
        "_fw_q_type": "SLURM",
        "rocket_launch": shlex.join(["rlaunch", *_files(kind), "singleshot"]),
        **resources,
        "pre_rocket": LiteralScalarString(site.prelude(kind)),
    }


def _loop(site: Site, kind: Kind) -> str:
    forever = ["rapidfire", "--nlaunches", "infinite", "--sleep", str(site.poll_seconds)]
    command, copies = ["rlaunch", *_files(kind), *forever], site.max_jobs or 1
    if site.scheduler == "slurm":
        # Only with a reservation does a job get the ranks and the time that it asks for.
        adapter = ["-q", str(default_folder() / kind / QADAPTER), "--reserve"]
        command, copies = ["qlaunch", *_files(kind), *adapter, *forever, "-m", str(copies)], 1
    loop = LOOP.format(
        prelude=site.prelude(kind), command=shlex.join(command), poll=site.poll_seconds
    )
    return "\n".join([loop] * copies)
