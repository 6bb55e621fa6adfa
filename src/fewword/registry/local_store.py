"""A workspace's own MLflow database: made whole or not at all, and repaired after a move or an upgrade of MLflow."""

import logging
import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path

import mlflow
from filelock import FileLock
from mlflow.exceptions import MlflowException

from fewword.errors import InputError
from fewword.formats.output import atomic_write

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
    backup = next(path for n in count(1) if not (path := database.with_name(f"{DATABASE}.backup-{n}")).exists())
    with atomic_write(backup) as draft:
        _copy(database, draft)
    return backup


def _upgrade(database: Path) -> None:
    """On a copy, because MLflow's migrations are not one transaction."""
    from mlflow.db import upgrade

    backup = _back_up(database)
    with atomic_write(database) as draft:
        _copy(database, draft)
        try:
            upgrade.main([uri_of(draft)], standalone_mode=False)
        except Exception as error:
            raise InputError(
                f"{database}: MLflow {mlflow.__version__} cannot upgrade this database ({error}). "
                "If a later MLflow wrote it, install that one."
            ) from None
    log.info("Upgraded %s for MLflow %s; the old one is %s.", database, mlflow.__version__, backup.name)


def _schema_is_current(database: Path) -> bool:
    from mlflow.store.db.utils import _get_latest_schema_revision

    with closing(sqlite3.connect(database)) as connection:
        (revision,) = connection.execute("SELECT version_num FROM alembic_version").fetchone()
    return revision == _get_latest_schema_revision()


def _follow_move(database: Path) -> None:
    here = (database.parent / "artifacts").as_uri()
    with closing(sqlite3.connect(database)) as connection, connection:
        found = connection.execute("SELECT artifact_location FROM experiments WHERE name = ?", [EXPERIMENT]).fetchone()
        if not found or (old := found[0]) == here or not old.endswith("/.fewword/artifacts"):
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
    with FileLock(database.with_suffix(".lock")):
        try:
            if not database.exists():
                with atomic_write(database) as draft:
                    artifacts = (database.parent / "artifacts").as_uri()
                    mlflow.MlflowClient(uri_of(draft)).create_experiment(EXPERIMENT, artifacts)
                return
            if not _schema_is_current(database):
                _upgrade(database)
            _follow_move(database)
        except (sqlite3.Error, MlflowException) as error:
            raise InputError(f"{database}: cannot be used ({str(error).splitlines()[0]}).") from None
