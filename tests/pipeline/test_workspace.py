"""One real workspace, taken through its life with the real DVC, Prefect and MLflow."""

import json
import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import mlflow
import pytest
from gensim.models import KeyedVectors

import fewword
from fewword.flows.model import model_flow
from fewword.formats.atomic_output import atomic_folder, folder_digest
from fewword.kinds import KINDS
from fewword.workspace.init import FILES, upgrade_workspace
from fewword.workspace.kinds import code_of
from fewword.workspace.layout import Workspace
from fewword.workspace.params import TEMPLATE, Params, load_params, read_yaml

CHECKOUT = Path(__file__).parents[2]
ENVIRONMENT = os.environ | {"PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])}
# It asks the run's own Prefect server, first as a program and then as another site's page.
ASK_PREFECT = """
import os, httpx
for headers in ({}, {"host": "other.example"}, {"origin": "http://other.example"}):
    print(httpx.post(os.environ["PREFECT_API_URL"] + "/flow_runs/filter", headers=headers).status_code)
"""
REGISTERING = [f"register-{kind}" for kind in KINDS]


def run(folder, *command, **variables):
    done = subprocess.run(command, cwd=folder, env=ENVIRONMENT | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def stages_run(done):
    return re.findall(r"Running stage '(.*)'", done.stdout + done.stderr)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    root = tmp_path_factory.mktemp("pipeline") / "my words"
    run(root.parent, "fewword", "init", root)
    edit(root / "params.yaml", "steps: null", "steps: 30")
    edit(root / "params.yaml", "steps: 300", "steps: 5")
    edit(root / "params.yaml", "epochs: null", "epochs: 5")
    edit(root / "params.yaml", "steps: null # seven", "steps: 80 # seven")
    edit(root / "params.yaml", "trained_baselines: true", "trained_baselines: false")
    edit(root / "params.yaml", "steps: null # three", "steps: 10 # three")
    edit(root / "params.yaml", "width: 512", "width: 32")
    return root


@pytest.fixture(scope="module")
def first_run(workspace):
    return run(workspace, "fewword", "run")


@pytest.fixture(scope="module")
def uri(first_run):
    return re.search(r"MLFLOW_TRACKING_URI=(.*)", first_run.stdout)[1].strip("'")


@pytest.fixture
def copy(workspace, first_run, tmp_path):
    """The workspace after its first run, for a test that changes it."""
    return shutil.copytree(workspace, tmp_path / "copy")


def versions(root):
    uri = f"sqlite:///{root}/.fewword/mlflow.db"
    return mlflow.MlflowClient(uri).search_model_versions("name = 'words'")


@pytest.mark.slow
def test_the_sample_runs_every_stage(workspace, first_run):
    assert sorted(stages_run(first_run)) == sorted(read_yaml(workspace / "dvc.yaml")["stages"])
    assert "scores mean little" in first_run.stdout
    assert "tuned à la carte" in first_run.stdout
    metrics = json.loads((workspace / "outputs/evaluate-words/metrics.json").read_text())
    assert list(metrics["mrr_hice"]) == ["k1", "k2", "k4", "k6", "k10"]
    assert metrics["mrr_a_la_carte"]["k10"] > 0.01  # chance is 0.0015
    assert "taliban" in KeyedVectors.load_word2vec_format(workspace / "outputs/extend/vectors.txt")


@pytest.mark.slow
def test_the_sample_has_a_glossary_and_an_index_and_each_report_its_verdict(workspace, first_run):
    assert "fire" in fewword.load(workspace / "outputs/train-index/model").search("bushfire")[0]["text"]
    assert fewword.load(workspace / "outputs/train-glossary/model").lookup("Taliban")
    for kind in ("words", "tagger", "sentences", "index"):
        page = (workspace / f"outputs/reports/{kind}.html").read_text()
        assert ("The gate:" in page, "(in use)" in page) == (True, True)


def test_the_sample_is_the_same_bytes_as_the_checkout_pins(workspace):
    assert (workspace / "data.dvc").read_text() == (CHECKOUT / "data.dvc").read_text()


@pytest.mark.slow
def test_mlflow_has_the_whole_story(workspace, uri):
    client = mlflow.MlflowClient(uri)
    story = client.get_run(client.get_model_version_by_alias("words", "champion").run_id)
    assert story.info.status == "FINISHED"
    assert story.data.params["train-words.steps"] == "30"
    assert story.data.tags["mlflow.source.git.commit"] == run(workspace, "git", "rev-parse", "HEAD").stdout.strip()
    assert story.data.tags["data_hash"] in (workspace / "data.dvc").read_text()
    assert len(client.get_metric_history(story.info.run_id, "loss")) == 10
    assert "mrr_hice.k4" in story.data.metrics
    artifacts = {
        found.path for folder in (None, "evaluation") for found in client.list_artifacts(story.info.run_id, folder)
    }
    assert {"report.html", "evaluation/scores.parquet"} <= artifacts


@pytest.mark.slow
def test_a_command_finds_the_champion_from_any_folder_of_the_workspace(workspace, first_run, cli, enter):
    enter(workspace / "data")
    sentence = "The ___ army invaded the city."
    ran = cli("words", "infer", "zorb", sentence, "--model", "models:/words@champion", "--json")
    local = fewword.load(workspace / "outputs/adapt-words/model").infer("zorb", [sentence])
    assert json.loads(ran.out)["neighbours"] == local.neighbours


@pytest.mark.slow
def test_the_tagger_finds_the_samples_rule(workspace, first_run):
    assert "rule-labelled" in first_run.stdout
    metrics = json.loads((workspace / "outputs/evaluate-tagger/metrics.json").read_text())
    assert metrics["fewword"]["map"] > 0.8 > metrics["every_token"]["map"]
    assert "<mark" in (workspace / "outputs/report-tagger/report.html").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["words", "tagger", "sentences"])
def test_a_report_is_one_offline_page_with_curves_intervals_and_examples(workspace, first_run, kind):
    (page,) = (path.read_text() for path in (workspace / f"outputs/report-{kind}").iterdir())
    assert "<svg" in page
    assert not re.search(r'(src|href)="[^#]|<script|<link', page)
    assert re.search(r"\[[-+]\d\.\d+, [-+]\d\.\d+\]", page)
    assert re.search("(?i)examples|held-out sentences", page)


@pytest.mark.slow
def test_the_sentence_encoder_is_reported(workspace, first_run):
    scores = json.loads((workspace / "outputs/evaluate-sentences/metrics.json").read_text())["next_sentence_mrr"]
    assert list(scores) == ["fewword", "TF-IDF", "mean_word_vectors", "untrained_encoder"]
    assert scores["fewword"] > 0.015  # chance is under 0.007
    assert "untrained encoder" in (workspace / "outputs/report-sentences/report.html").read_text()


@pytest.mark.slow
def test_dvc_agrees_with_the_run_and_a_parameter_reruns_only_its_stage(copy):
    assert list(json.loads(run(copy, "dvc", "status", "--json").stdout)) == REGISTERING
    edit(copy / "params.yaml", "max_words: null", "max_words: 7")
    again = run(copy, "dvc", "repro", "extend", "register-tagger")
    assert sorted(stages_run(again)) == ["extend", "register-tagger"]
    assert "already version 1" in again.stderr


@pytest.mark.slow
def test_a_second_run_retrains_nothing_and_keeps_to_the_users_dvc_yaml(copy):
    """A lost output comes back from DVC's cache, and the user's own commands and stages are run."""
    shutil.rmtree(copy / "outputs/train-tagger")
    edit(copy / "dvc.yaml", "fewword stage report-tagger", "mkdir outputs/report-tagger && touch ours")
    edit(copy / "dvc.yaml", "stages:\n", "stages:\n  mine:\n    cmd: python ask_prefect.py > mine\n")
    (copy / "ask_prefect.py").write_text(ASK_PREFECT)
    again = run(copy, "fewword", "run", "--json")
    assert sorted(stages_run(again)) == sorted([*REGISTERING, "report-tagger", "mine"])
    assert json.loads(again.stdout).keys() >= {"words", "tagger", "sentences"}
    assert (copy / "outputs/train-tagger/model/model.json").exists()
    assert (copy / "ours").exists()
    assert (copy / "mine").read_text().split() == ["200", "403", "403"]
    assert len(versions(copy)) == 1


@pytest.mark.slow
def test_dvc_shows_metrics_and_plots(workspace, first_run):
    assert "mrr_hice.k4" in run(workspace, "dvc", "metrics", "show", "--md").stdout
    shown = run(workspace, "dvc", "plots", "show")
    page = (workspace / "dvc_plots/index.html").read_text()
    assert "WARNING" not in shown.stderr
    assert "dev_mrr" in page
    assert "a_la_carte" in page


@pytest.mark.slow
def test_an_experiment_is_tracked_but_not_registered(copy):
    identity = {f"GIT_{role}_{part}": "test" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
    done = run(copy, "dvc", "exp", "run", "-S", "train-words.learning_rate=1e-3", "register-words", **identity)
    assert stages_run(done) == ["train-words", "adapt-words", "evaluate-words", "report-words", "register-words"]
    client = mlflow.MlflowClient(f"sqlite:///{copy}/.fewword/mlflow.db")
    experiment = client.get_experiment_by_name("fewword").experiment_id
    assert client.search_runs([experiment], "params.`train-words.learning_rate` = '0.001'")
    assert len(versions(copy)) == 1


def test_the_checkouts_files_are_the_template():
    assert all((CHECKOUT / name).read_bytes() == (TEMPLATE / source).read_bytes() for source, name in FILES.items())


def test_the_template_lists_every_parameter_at_its_default():
    assert read_yaml(TEMPLATE / "params.yaml") == Params().model_dump(by_alias=True)


@pytest.fixture
def bare(tmp_path, monkeypatch):
    """The template's files with no data, as the current folder."""
    for name in ("params.yaml", "revisions.yaml", "dvc.yaml"):
        shutil.copy(TEMPLATE / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", os.environ.copy())
    return tmp_path


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("batch_size", "batchsize", "train-words.batchsize: unknown key; did you mean batch_size?"),
        ("window: 5", "window: five", "vectors.window: input should be a valid integer, found 'five'"),
        ("test_share: 0.12", "test_share: 0.9", "episodes: the dev, gate and test shares"),
        ("window: 5", "window: [5", "not valid YAML"),
    ],
)
def test_a_wrong_parameter_stops_the_run_before_any_work(cli, bare, old, new, message):
    edit(bare / "params.yaml", old, new)
    cli("run").refused("params.yaml", message)
    assert len(list(bare.iterdir())) == 3


def test_a_failed_stage_leaves_no_output(cli, bare):
    (bare / "data/text").mkdir(parents=True)
    (bare / "data/text/a.txt").write_text("Fine text.")
    (bare / "data/text/b.txt.gz").write_bytes(b"\x1f\x8b\x08 cut off")
    cli("stage", "ingest").refused("b.txt.gz: cannot be read")
    assert not list((bare / "outputs").iterdir())


def test_a_users_vectors_are_used_as_they_are(cli, bare, files, language):
    for folder, name in (("text", "corpus.txt"), ("vectors", "vectors.txt")):
        (bare / "data" / folder).mkdir(parents=True)
        shutil.copy(files / name, bare / "data" / folder)
    assert [cli("stage", name).code for name in ("ingest", "corpus", "vectors")] == [0, 0, 0]
    assert type(language.vectors).load(bare / "outputs/vectors").space_id == language.vectors.space_id


def test_with_real_text_and_no_labels_the_tagger_is_skipped(bare):
    (bare / "data/text").mkdir(parents=True)
    (bare / "data/text/a.txt").write_text("Fine text.")
    workspace = Workspace(bare)
    with atomic_folder(workspace.output("train-tagger")) as out:
        code_of("tagger").train(workspace, Params(), out)
    for step in ("evaluate", "report", "register"):
        model_flow.fn(bare, "tagger", only=f"{step}-tagger")
    assert "data/labelled/ is empty" in (bare / "outputs/report-tagger/report.html").read_text()
    assert not (workspace.state / "mlflow.db").exists()


def test_a_workspace_with_the_words_stages_alone_runs_and_gains_the_others(cli, bare):
    (bare / "revisions.yaml").write_text((bare / "revisions.yaml").read_text().partition("train-tagger")[0])
    (bare / "params.yaml").write_text((bare / "params.yaml").read_text().partition("train-tagger")[0])
    (bare / "data/text").mkdir(parents=True)
    (bare / "data/text/a.txt").write_text("Fine text.")
    assert cli("stage", "ingest").code == 0
    (bare / "dvc.yaml").write_text((bare / "dvc.yaml").read_text().partition("  train-tagger:")[0])
    upgrade_workspace(Workspace(bare))
    assert read_yaml(bare / "dvc.yaml") == read_yaml(TEMPLATE / "dvc.yaml")
    assert read_yaml(bare / "params.yaml") == read_yaml(TEMPLATE / "params.yaml")


def test_an_old_workspace_is_upgraded_with_its_values_kept(cli, bare):
    edit(bare / "revisions.yaml", "corpus: 2", "corpus: 0")
    edit(bare / "dvc.yaml", "stages:", "stages: # mine")
    (bare / "params.yaml").write_text("vectors:\n  window: 9 # chosen with care\n")
    assert cli("init", bare, "--upgrade").code == 0
    assert Params.parse(read_yaml(bare / "params.yaml"), "").vectors.window == 9
    assert "# chosen with care" in (text := (bare / "params.yaml").read_text())
    assert "train-words:" in text
    assert "# mine" in (bare / "dvc.yaml.before-upgrade-1").read_text()
    assert (bare / "revisions.yaml").read_bytes() == (TEMPLATE / "revisions.yaml").read_bytes()


def test_an_outdated_stage_catches_up_and_the_users_changes_stay(bare):
    edit(bare / "revisions.yaml", "corpus: 2", "corpus: 0")
    edit(bare / "dvc.yaml", "- outputs/ingest/text.parquet", "- outputs/as-it-once-was")
    edit(bare / "dvc.yaml", "cmd: fewword stage corpus", "cmd: nice fewword stage corpus # mine")
    upgrade_workspace(Workspace(bare))
    template = (TEMPLATE / "dvc.yaml").read_text()
    assert (bare / "dvc.yaml").read_text() == template.replace(
        "fewword stage corpus", "nice fewword stage corpus # mine"
    )
    assert (bare / "revisions.yaml").read_text() == (TEMPLATE / "revisions.yaml").read_text()


def test_a_dry_run_tells_of_an_upgrade_and_changes_nothing(cli, bare):
    edit(bare / "revisions.yaml", "corpus: 2", "corpus: 0")
    edit(bare / "params.yaml", "method: fine-tune", "method: maml")
    (bare / "data/text").mkdir(parents=True)
    (bare / "data/text/a.txt").write_text("Fine text.")
    before = folder_digest(bare)
    stages, _, setting, space = cli("init", bare, "--upgrade", "--dry-run").out.splitlines()
    assert stages.startswith("These stages would run: corpus, vectors, episodes")
    assert "index" not in stages
    assert setting.strip() == 'adapt-words.method: "maml", where the default is "fine-tune"'
    assert "would not move: the champion's base vectors would be pinned" in space
    assert folder_digest(bare) == before


def test_a_workspace_of_a_later_version_is_refused(cli, bare):
    edit(bare / "revisions.yaml", "corpus: 2", "corpus: 99")
    cli("run").refused("revisions.yaml", "Upgrade fewword")


def test_a_parameter_that_no_longer_does_anything_is_ignored(bare):
    edit(bare / "params.yaml", "  ray_workers: 2", "  ray_workers: 3\n  ray_shares_folder: true")
    assert load_params(Workspace(bare)).compute.ray_workers == 3


@pytest.mark.slow
def test_the_samples_encoder_is_judged_by_the_reports_best_baseline(workspace, first_run):
    standing = json.loads(Workspace(workspace).standing("sentences").read_text())
    assert (standing["outcome"], standing["champion"]) == ("refused", None)
    assert "TF-IDF" in standing["message"]
