"""The jobflow-remote project of a site."""

import getpass
from pathlib import Path
from typing import Any, get_args

from jobflow_remote import SETTINGS
from ruamel.yaml.scalarstring import LiteralScalarString

from catflow.campaigns.cluster.site import Site
from catflow.campaigns.engines.resources import Kind
from catflow.campaigns.store import CLIENT_OPTIONS, Store
from catflow.core.config import yaml_text
from catflow.core.paths import safe_name


def project_file(site: Site) -> Path:
    """Where jobflow-remote looks for it."""
    return Path(SETTINGS.projects_folder) / f"{site.project}.yaml"


def remote_files(site: Site, store: Store) -> dict[Path, str]:
    """The project's text, by its path. Its queue lies beside catflow's collections."""
    # A runner takes every job in its queue, so users of a shared server each need their own.
    prefix = f"jf_{safe_name(getpass.getuser())}_{site.project}"

    def collection(name: str) -> dict[str, Any]:
        server = {"type": "MongoStore", "uri": store.uri, "database": store.database.name}
        return server | {"collection_name": name, "mongoclient_kwargs": dict(CLIENT_OPTIONS)}

    delays = ("delay_checkout", "delay_check_run_status", "delay_advance_status")
    project = {
        "name": site.project,
        "workers": {kind: _worker(site, kind) for kind in get_args(Kind)},
        "queue": {"store": collection(f"{prefix}_jobs")}
        | {f"{name}_collection": f"{prefix}_{name}" for name in ("flows", "auxiliary", "batches")},
        "jobstore": {"docs_store": collection(store.outputs.name)},
        # Jobs that were stopped, or lost with a killed runner, count against the cap until then.
        "runner": dict.fromkeys(delays, site.poll_seconds)
        | {"delay_refresh_limited": 6 * site.poll_seconds},
        "metadata": {"catflow": site.sizing},
    }
    return {project_file(site): yaml_text(project)}


def _worker(site: Site, kind: Kind) -> dict[str, Any]:
    worker = {
        "type": "local",
        "scheduler_type": site.scheduler,
        "work_dir": str(site.work_dir / "jobflow-remote"),
        "max_jobs": site.max_jobs,
        "pre_run": LiteralScalarString(site.prelude(kind)),
    }
    return worker | ({"resources": site.resources(kind)} if site.scheduler == "slurm" else {})
