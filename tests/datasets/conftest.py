import pytest


@pytest.fixture(autouse=True)
def own_data_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("CATFLOW_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("CATFLOW_DATA", str(tmp_path / "data"))
