"""Where things are in a workspace, and the environment that keeps DVC, Prefect and MLflow inside it."""

import os
import secrets
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from fewword.environment import bypass_for_loopback
from fewword.errors import InputError
from fewword.formats.atomic_output import atomic_write, read_json, write_json
from fewword.formats.input_files import list_files
from fewword.kinds import KINDS

DATA_FOLDERS = (
    "text",
    "vectors",
    "labelled",
    "corrections",
    "domain",
    "benchmarks",
    "documents",
    "glossary",
    "queries",
)
SKIPPED = "skipped.json"
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "DVC_NO_ANALYTICS": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "RAY_USAGE_STATS_ENABLED": "0",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def at(cls, folder: Path) -> Self:
        """The workspace that is this folder, or lies around it."""
        for root in (folder.resolve(), *folder.resolve().parents):
            if (root / "revisions.yaml").is_file():
                return cls(root)
        raise InputError(f"{folder}: not inside a fewword workspace. Make one with `fewword init DIR`.")

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def in_experiment(self) -> bool:
        return "DVC_EXP_NAME" in os.environ

    @property
    def state(self) -> Path:
        """The local databases. An experiment may run in a scratch copy, but reports to the workspace it came from."""
        home = Path(os.environ.get("DVC_ROOT", self.root)) if self.in_experiment else self.root
        return home / ".fewword"

    @property
    def scratch(self) -> Path:
        """The lock and the checkpoints. An experiment's copy has its own."""
        return self.root / ".fewword"

    @property
    def identity(self) -> str:
        """Marks its runs in MLflow and Prefect. It moves with the workspace, but a copy gets a new one."""
        path = self.scratch / "identity.json"
        known = read_json(path) if path.exists() else {}
        if known.get("root") != str(self.root):
            moved = known and not Workspace(Path(known["root"])).scratch.exists()
            known = {"id": known["id"] if moved else f"workspace-{secrets.token_hex(6)}", "root": str(self.root)}
            with atomic_write(path) as draft:
                write_json(draft, known)
        return known["id"]

    def standing(self, kind: str) -> Path:
        """The file with the outcome of the last register stage."""
        return self.scratch / "standing" / f"{kind}.json"

    @property
    def open_refresh(self) -> Path:
        """The drift of a refresh whose model the gate has yet to judge."""
        return self.scratch / "open-refresh.json"

    @property
    def open_upgrade(self) -> Path:
        """It exists from an upgrade that would train the base vectors again, until the champion's are pinned."""
        return self.scratch / "open-upgrade"

    @property
    def open_pin(self) -> Path:
        """The files that were pinned before a retraining run that has not yet succeeded."""
        return self.scratch / "pinned-before.json"

    @property
    def tracking_uri(self) -> str:
        return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{(self.state / 'mlflow.db').as_posix()}"

    @property
    def has_shared_registry(self) -> bool:
        return not (os.environ.get("MLFLOW_REGISTRY_URI") or self.tracking_uri).startswith("sqlite:")

    @property
    def champions(self) -> Path:
        """A copy of each registered model's champion."""
        return self.root / "champions"

    def output(self, stage: str) -> Path:
        return self.root / "outputs" / stage

    def model(self, kind: str) -> Path:
        """The model that is evaluated, used and registered."""
        return self.output(KINDS[kind].final_stage) / "model"

    def results(self, kind: str) -> dict[str, Any]:
        return read_json(self.output(f"evaluate-{kind}") / "results.json")

    def report(self, kind: str) -> Path:
        return self.output(f"report-{kind}") / "report.html"

    @property
    def run_page(self) -> Path:
        return self.output("reports") / "run.html"

    def judged_report(self, kind: str) -> Path:
        """The report with the gate's verdict, which comes after the report's own stage."""
        return self.output("reports") / f"{kind}.html"

    def pretrained(self, name: str) -> str:
        """A parameter's hub name as it is, or its folder as a full path, since a stage may run from anywhere."""
        return str(self.root / name) if (self.root / name).is_dir() else name

    def skipped(self, kind: str) -> str | None:
        """Why training made no such model."""
        marker = self.output(f"train-{kind}") / SKIPPED
        return read_json(marker) if marker.exists() else None

    def files(self, folder: str) -> list[Path]:
        top = self.data / folder
        if linked := next((path for path in top.rglob("*") if path.is_symlink() and path.is_dir()), None):
            raise InputError(f"{linked}: a link to a folder, whose changes DVC would not notice. Copy the files here.")
        return list_files([top]) if top.exists() else []

    @property
    def uses_sample(self) -> bool:
        return not self.files("text")

    @property
    def text(self) -> Path:
        return self.data / ("sample/text" if self.uses_sample else "text")

    @property
    def domain(self) -> Path | None:
        """The sample's domain text goes with the sample's model alone, never with one trained on real text."""
        if self.files("domain"):
            return self.data / "domain"
        return self.data / "sample/domain" if self.uses_sample else None

    @property
    def labelled(self) -> Path | None:
        if self.files("labelled"):
            return self.data / "labelled"
        return self.data / "sample/labelled" if self.uses_sample and self.files("sample/labelled") else None

    @property
    def documents(self) -> Path | None:
        """While data/documents/ is empty, the sample's stand in."""
        if self.files("documents"):
            return self.data / "documents"
        return self.data / "sample/documents" if self.files("sample/documents") else None

    def is_sample(self, kind: str) -> bool:
        """Whether this model learns from the sample."""
        return not any(self.files(folder) for folder in KINDS[kind].learns_from)

    @property
    def vector_file(self) -> Path | None:
        """The user's base vectors: one file, or the folder of a spaCy pipeline."""
        if tables := [file for file in self.files("vectors") if file.name == "key2row"]:
            return tables[0].parent
        files = [file for file in self.files("vectors") if file.suffix != ".pinned"]
        if len(files) > 1:
            names = ", ".join(file.name for file in files)
            raise InputError(
                f"{self.data / 'vectors'}: holds {len(files)} files ({names}); keep one vector file there."
            )
        return files[0] if files else None

    def activate(self) -> None:
        """Set the three tools' variables, for this process and its children. Call before importing them."""
        self.state.mkdir(exist_ok=True)
        os.environ.update(NO_TELEMETRY)
        bypass_for_loopback()
        os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])
        os.environ.setdefault("PREFECT_HOME", str(self.state / "prefect"))
        os.environ.setdefault("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", "180")
        os.environ.setdefault("PREFECT_LOGGING_LEVEL", "WARNING")
        os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
        os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "4")  # half a minute, where MLflow waits four
        os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
        os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
