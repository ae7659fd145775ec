import stat
from pathlib import Path
from urllib.parse import unquote, urlsplit

import psutil
import pytest
from pymongo import MongoClient

from catflow.campaigns import store as store_module
from catflow.campaigns.mongod import PrivateServer
from catflow.campaigns.store import open_store
from catflow.core.errors import CatflowError, InputError
from catflow.core.paths import home_dir


def mongod():
    return psutil.Process(int((home_dir() / "db" / "pid").read_text()))


def test_the_server_is_private_and_stops_with_its_last_user(tmp_path, monkeypatch):
    monkeypatch.setenv("CATFLOW_HOME", str(tmp_path / ("a long path " * 12)))
    with open_store() as store:
        with open_store() as second:
            assert second.uri == store.uri
        sockets = Path(unquote(urlsplit(store.uri).netloc)).parent
        assert stat.S_IMODE(sockets.stat().st_mode) == 0o700
        assert mongod().net_connections("inet") == []
        assert store.campaign_names() == []
    assert PrivateServer().uri() is None
    assert not sockets.exists()


def test_the_first_result_wins_and_survives_a_killed_server():
    with open_store() as store:
        store.add_results([{"key": "k", "energy": 1.0}])
        store.add_results([{"key": "k", "energy": 2.0}])
        server = mongod()
        server.kill()
        server.wait()
    with open_store() as store:
        assert store.find_results(["k"])["k"]["energy"] == 1.0


def test_db_start_keeps_the_server_for_users_own_queries(cli, monkeypatch):
    uri = cli("db", "start")[1].strip()
    assert cli("db", "uri")[1].strip() == uri
    with monkeypatch.context() as patch:
        patch.setenv("CATFLOW_MONGO_URI", uri)  # the same server, as a shared one
        with open_store() as store:
            assert store.is_shared
    with MongoClient(uri) as client:
        assert "comparisons" in client.get_default_database().list_collection_names()
    cli("db", "stop")
    with pytest.raises(CatflowError, match="not running"):
        cli("db", "uri")


def test_a_database_of_a_newer_format_is_left_alone(store):
    store.database["meta"].update_one({"_id": "schema"}, {"$set": {"schema_version": 99}})
    with pytest.raises(InputError, match="needs a newer catflow"), open_store():
        pass


@pytest.mark.parametrize("password", ["hunter2", "hunter2@:/"])
def test_no_password_is_printed(cli, monkeypatch, password):
    monkeypatch.setitem(store_module.CLIENT_OPTIONS, "serverSelectionTimeoutMS", 50)
    monkeypatch.setenv("CATFLOW_MONGO_URI", f"mongodb://me:{password}@%2Fabsent%2Fm.sock/db")
    with pytest.raises(CatflowError) as error:
        cli("status")
    assert "hunter2" not in str(error.value) + cli("db", "uri")[1]
