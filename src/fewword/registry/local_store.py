"""A workspace's own MLflow database: made whole or not at all, and repaired after a move or an upgrade of MLflow."""

import logging
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from itertools import count
from pathlib import Path

import mlflow
from filelock import FileLock
from mlflow.exceptions import MlflowException

from fewword.errors import InputError
from fewword.formats.atomic_output import atomic_write

log = logging.getLogger(__name__)

EXPERIMENT = "fewword"
DATABASE = "mlflow.db"
PLACES = {  # the columns in which MLflow keeps absolute paths
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}


def uri_of(database: Path) -> str:
    return f"sqlite:///{database.as_posix()}"


def _copy(database: Path, copy: Path) -> None:
    with closing(sqlite3.connect(database)) as source, closing(sqlite3.connect(copy)) as target:
        source.backup(target)


def _back_up(database: Path) -> Path:
    names = (database.with_name(f"{DATABASE}.backup-{number}") for number in count(1))
    backup = next(name for name in names if not name.exists())
    with atomic_write(backup) as draft:
        _copy(database, draft)
    return backup


def _upgrade(database: Path) -> None:
    """The upgrade works on a copy, because MLflow's migrations are not one transaction."""
    backup = _back_up(database)
    with tempfile.TemporaryDirectory(dir=database.parent) as scratch:
        draft = Path(scratch, DATABASE)
        _copy(database, draft)
        command = [sys.executable, "-m", "mlflow", "db", "upgrade", uri_of(draft)]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise InputError(
                f"{database}: MLflow {mlflow.__version__} cannot upgrade this database "
                f"({done.stderr.strip().splitlines()[-1]}). If a later MLflow wrote it, install that one."
            )
        _copy(draft, database)
    log.info("Upgraded %s for MLflow %s; the old one is %s.", database, mlflow.__version__, backup.name)


def _follow_move(database: Path) -> None:
    """MLflow has no call that moves the artifacts of a run or a version, so this writes to its tables."""
    here = (database.parent / "artifacts").as_uri()
    with closing(sqlite3.connect(database)) as connection, connection:
        found = connection.execute("SELECT artifact_location FROM experiments WHERE name = ?", [EXPERIMENT]).fetchone()
        old = found[0] if found else here
        if old == here or not old.endswith("/.fewword/artifacts"):
            return
        backup = _back_up(database)
        for table, columns in PLACES.items():
            for column in columns:
                connection.execute(
                    f"UPDATE {table} SET {column} = :here || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column}, 1, length(:old)) = :old",
                    {"here": here, "old": old},
                )
    log.info("The workspace has moved, so its registry now points here; the old database is %s.", backup)


def prepare(database: Path) -> None:
    database.parent.mkdir(exist_ok=True)
    written_by = database.with_suffix(".version")  # It names the MLflow that last prepared the database.
    with FileLock(database.with_suffix(".lock")):
        try:
            if not database.exists():
                with atomic_write(database) as draft:
                    artifacts = (database.parent / "artifacts").as_uri()
                    mlflow.MlflowClient(uri_of(draft)).create_experiment(EXPERIMENT, artifacts)
                written_by.write_text(mlflow.__version__)
            if not written_by.exists() or written_by.read_text() != mlflow.__version__:
                _upgrade(database)
                written_by.write_text(mlflow.__version__)
            _follow_move(database)
        except (sqlite3.Error, MlflowException) as error:
            raise InputError(f"{database}: cannot be used ({str(error).splitlines()[0]}).") from None
