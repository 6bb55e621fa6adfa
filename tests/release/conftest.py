"""What the release stored, unpacked in another place than the one where it was made."""

import shutil

import pytest


@pytest.fixture
def among_stored_files(unpacked, tmp_path, monkeypatch):
    """The current folder holds the release's inputs and models, and an empty `out/`."""
    for name in ("inputs", "models"):
        (tmp_path / name).symlink_to(unpacked / name)
    (tmp_path / "out").mkdir()
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def old_workspace(unpacked, among_stored_files, tmp_path):
    return shutil.copytree(unpacked / "workspace", tmp_path / "workspace")
