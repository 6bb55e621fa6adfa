"""A damaged model is refused, or answers as before."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import fewword
from fewword.errors import InputError
from fewword.formats.atomic_output import atomic_folder, replaced_copy
from fewword.storage.digests import record_digests
from tests.release.answers import as_plain
from tests.release.cases import FIRST_MODELS as MODEL_FOLDERS

POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"
TEXT = "Maybe bakik quux dokak mitok, grrr."


@pytest.fixture(scope="module")
def new_models(unpacked, tmp_path_factory):
    """One of each kind and with each further part, as this version saves them."""
    folder = tmp_path_factory.mktemp("saved")
    for name in MODEL_FOLDERS:
        fewword.load(unpacked / "models" / name).save(folder / name)
    return folder


@pytest.fixture(params=["saved by this version", "saved without digests"])
def copy_of(request, new_models, unpacked, tmp_path):
    models = new_models if request.param == "saved by this version" else unpacked / "models"
    return lambda name: shutil.copytree(models / name, tmp_path / name)


def answer(folder):
    model = fewword.load(folder)
    if isinstance(model, fewword.WordModel):
        return model.infer("quux", [TEXT]).as_json(), model.space_id
    return as_plain(model.tag(TEXT) if isinstance(model, fewword.Tagger) else model.encode(TEXT)), model.space_id


def damage(path, rng, other_models):
    content = path.read_bytes()
    at = rng.integers(len(content))
    namesakes = sorted(other_models.rglob(path.name))
    damaged = {
        "a flipped bit": content[:at] + bytes([content[at] ^ 1 << rng.integers(8)]) + content[at + 1 :],
        "cut off": content[:at],
        "zeros to the end": content[:at].ljust(len(content), b"\0"),
        "a lost byte": content[:at] + content[at + 1 :],
        "noise": content[:at] + rng.bytes(16) + content[at + 16 :],
        "written twice": content * 2,
        "another model's": namesakes[rng.integers(len(namesakes))].read_bytes(),
        "a pointer": POINTER.encode(),
        "gone": None,
    }
    way = rng.choice(list(damaged))
    path.unlink()
    if damaged[way] is not None:
        path.write_bytes(damaged[way])
    return way


def test_two_hundred_ways_of_damage(new_models, tmp_path):
    intact = {name: answer(new_models / name) for name in MODEL_FOLDERS}
    refused = 0
    for seed in range(200):
        rng = np.random.default_rng(seed)
        name = MODEL_FOLDERS[seed % len(MODEL_FOLDERS)]
        folder = shutil.copytree(new_models / name, tmp_path / str(seed))
        path = rng.choice(sorted(filter(Path.is_file, folder.rglob("*"))))
        way = damage(path, rng, new_models)
        try:
            assert answer(folder) == intact[name], (seed, path, way)
        except InputError as error:
            assert str(folder) in str(error)
            refused += 1
    assert refused > 120  # The others hit a card, or put the same file back.


@pytest.mark.parametrize("name", ["words", "words-hice", "tagger", "sentences"])
def test_weights_that_end_in_zeros(copy_of, name):
    path = copy_of(name) / "weights.safetensors"
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    with pytest.raises(InputError, match=r"weights\.safetensors"):
        fewword.load(path.parent)


@pytest.mark.parametrize("name", ["words", "tagger", "sentences", "tagger-with-words"])
@pytest.mark.parametrize("fault", ["not a number", "other vectors", "reordered words", "pointer"])
def test_damaged_base_vectors(copy_of, name, fault):
    folder = copy_of(name)
    (path,) = folder.rglob("vectors.npy")
    matrix = np.load(path)
    if fault == "reordered words":
        words = path.with_name("words.json")
        words.write_text(json.dumps(json.loads(words.read_text())[::-1]))
    elif fault == "pointer":
        path.write_text(POINTER)
    else:
        matrix[5, 3] = np.nan if fault == "not a number" else 1
        np.save(path, matrix)
    with pytest.raises(InputError, match="Git LFS pointer" if fault == "pointer" else "damaged"):
        fewword.load(folder)


@pytest.mark.parametrize("name", ["words", "tagger", "sentences"])
@pytest.mark.parametrize(
    ("change", "cause"),
    [({"tokeniser": {"rules": 99}}, "tokeniser version 99"), ({"space_id": "0" * 16}, "model.json")],
)
def test_a_changed_manifest(copy_of, name, change, cause):
    path = copy_of(name) / "model.json"
    manifest = json.loads(path.read_text())
    path.write_text(json.dumps(manifest | change))
    if "digests" in manifest and "tokeniser" in change:  # A later version would have recorded its own digests.
        record_digests(path.parent)
    with pytest.raises(InputError, match=cause):
        fewword.load(path.parent)


def test_other_line_ends_and_an_edited_card_are_no_damage(copy_of):
    folder = copy_of("tagger-with-words")
    before = answer(folder)
    for path in folder.rglob("*.json"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    (folder / "README.md").write_text("My notes.")
    assert answer(folder) == before


def test_damage_that_no_check_sees_never_gives_nan(unpacked, tmp_path):
    folder = shutil.copytree(unpacked / "models/tagger-with-encoder", tmp_path / "model")
    weights = load_file(folder / "encoder/model.safetensors")
    save_file({name: value * np.nan for name, value in weights.items()}, folder / "encoder/model.safetensors")
    with pytest.raises(InputError, match="not a number"):
        answer(folder)


def test_contexts_of_zero_vectors_are_not_usable(tmp_path):
    (tmp_path / "vectors.txt").write_text("4 2\nnil 0 0\nnought 0 0\nsoup 1 0\ntea 0 1\n")
    (tmp_path / "text.txt").write_text("nil soup nought tea.\n" * 20)
    model = fewword.words.train(tmp_path / "text.txt", tmp_path / "model", vectors=tmp_path / "vectors.txt")
    assert "no usable context" in model.infer("quux", ["nil quux nought"]).error
    assert model.infer("quux", ["nil quux nought", "nil quux soup"]).contexts_used == 1


def test_an_interrupt_between_the_two_renames_leaves_the_old_folder(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    (tmp_path / "model").mkdir()
    (tmp_path / "model/old").touch()
    monkeypatch.setattr(Path, "replace", interrupt)
    with pytest.raises(KeyboardInterrupt), atomic_folder(tmp_path / "model") as draft:
        (draft / "new").touch()
    assert sorted(tmp_path.rglob("*")) == [tmp_path / "model", tmp_path / "model/old"]


def test_after_a_kill_between_the_two_renames_the_old_folder_is_named_and_comes_back(tmp_path):
    replaced_copy(tmp_path / "model").mkdir()
    with pytest.raises(InputError, match=r"cut off.*\.model\.replaced"):
        fewword.load(tmp_path / "model")
    with pytest.raises(ZeroDivisionError), atomic_folder(tmp_path / "model"):
        raise ZeroDivisionError
    assert list(tmp_path.iterdir()) == [tmp_path / "model"]


def test_a_missing_model_is_a_value_error(tmp_path):
    with pytest.raises(ValueError, match="no such model folder") as raised:
        fewword.load(tmp_path / "nowhere")
    assert isinstance(raised.value, fewword.InputError)
