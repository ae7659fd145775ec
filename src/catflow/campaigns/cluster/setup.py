"""`catflow cluster init`."""

from pathlib import Path

from catflow.campaigns.cluster.fireworks_files import fireworks_files
from catflow.campaigns.cluster.remote_files import remote_files
from catflow.campaigns.cluster.site import Site
from catflow.campaigns.engines.launchpad import LAUNCHER, FireWorksEngine
from catflow.campaigns.engines.remote import RemoteEngine
from catflow.campaigns.mongod import PrivateServer
from catflow.campaigns.store import Store, saved_uri
from catflow.core.errors import InputError
from catflow.core.paths import write_private


def initialise(site: Site, store: Store, force: bool) -> list[Path]:
    """Write both engines' files, which only their owner can read, and prepare their queues."""
    files = remote_files(site, store) | fireworks_files(site, store)
    if store.is_shared:
        files[saved_uri()] = store.uri + "\n"
    changed = [path for path, text in files.items() if path.exists() and path.read_text() != text]
    if changed and not force:
        raise InputError(f"{changed[0]} exists with other settings; --force replaces it")
    site.work_dir.mkdir(parents=True, exist_ok=True)
    for path, text in files.items():
        write_private(path, text, 0o700 if path.name == LAUNCHER else 0o600)
    if not store.is_shared:
        PrivateServer().pin()  # the runner needs it between commands
    for cls, settings in ((RemoteEngine, {"project": site.project}), (FireWorksEngine, {})):
        with cls(store, settings) as engine:
            engine.prepare()
            engine.check_workers()
    return list(files)
