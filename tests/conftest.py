import pytest
from hypothesis import settings

from catflow.campaigns.mongod import PrivateServer
from catflow.campaigns.store import open_store
from catflow.cli.main import app
from catflow.dft.molecular.installation import require_pyscf

require_pyscf()  # before a test imports it, so that it gets its quick kernels
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test touches the user's database or working folder."""
    monkeypatch.setenv("CATFLOW_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("CATFLOW_RANKS", "1")
    monkeypatch.setenv("JFREMOTE_PROJECTS_FOLDER", str(tmp_path / "projects"))
    monkeypatch.delenv("CATFLOW_MONGO_URI", raising=False)
    monkeypatch.chdir(tmp_path)
    yield
    PrivateServer().unpin()


@pytest.fixture
def projects(tmp_path, monkeypatch):
    """jobflow-remote reads its variable only once."""
    from jobflow_remote import SETTINGS

    monkeypatch.setattr(SETTINGS, "projects_folder", str(tmp_path / "projects"))


@pytest.fixture
def store():
    with open_store() as opened:
        yield opened


@pytest.fixture
def cli(capsys):
    """Run a command in this process, and return its exit code and what it printed."""

    def run(*arguments):
        capsys.readouterr()
        code = app([str(argument) for argument in arguments], standalone_mode=False)
        return code or 0, capsys.readouterr().out

    return run
