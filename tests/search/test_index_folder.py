"""An index never destroys what is not its own, says what changed, and notices damage."""

import json

import pytest

from fewword.errors import InputError
from fewword.formats.atomic_output import atomic_folder, atomic_write, folder_digest
from tests.release.archives import unpack

JANUARY = ["The pump leaks at the seal", "The printer jams", "The reader rejects cards", "The freezer is too warm"]
FEBRUARY = ["The lift stops between floors", "The projector shows a green picture"]


def counts(ran):
    assert ran.code == 0, ran.err
    (row,) = json.loads(ran.out)
    return [row[name] for name in ("documents", "added", "changed", "removed", "embedded")]


def table(prefix, texts):
    return "id,text\n" + "".join(f"{prefix}{number},{text}\n" for number, text in enumerate(texts, 1))


@pytest.mark.parametrize("name", ["notes.txt", "model/notes.txt", "bm25/notes.txt"])
@pytest.mark.parametrize("is_index", [True, False])
def test_a_folder_with_another_file_is_left_alone(make_index, sites, tmp_path, name, is_index):
    folder = tmp_path / "index"
    if is_index:
        make_index(sites)
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text("mine")
    if not is_index:
        (folder / "index.json").write_text('{"pages": 3}')
    before = folder_digest(folder)
    make_index(sites).refused("already holds")
    assert folder_digest(folder) == before


def test_a_model_is_not_saved_over_a_file_in_one_of_its_subfolders(small_encoder, tmp_path):
    from fewword import SentenceEncoder

    encoder = SentenceEncoder.of_any(small_encoder)
    encoder.save(tmp_path / "model")
    encoder.save(tmp_path / "model")
    inner = next(path for path in (tmp_path / "model").iterdir() if path.is_dir())
    (inner / "notes.md").write_text("mine")
    with pytest.raises(InputError, match=r"notes\.md"):
        encoder.save(tmp_path / "model")


def test_a_file_never_replaces_a_folder(tmp_path):
    with pytest.raises(InputError, match="is a folder"), atomic_write(tmp_path) as draft:
        draft.write_text("a page")
    assert tmp_path.is_dir()


def test_a_draft_that_is_still_being_written_is_not_taken_for_abandoned(tmp_path):
    with atomic_folder(tmp_path / "out") as first:
        with atomic_folder(tmp_path / "out"):
            pass
        assert first.exists()


@pytest.mark.parametrize("has_ids", [True, False])
def test_losing_most_documents_needs_a_word_and_adding_keeps_them(make_index, search, saved, has_ids):
    january = saved("january.csv", table("J", JANUARY)) if has_ids else saved("january.txt", "\n".join(JANUARY))
    february = saved("february.csv", table("F", FEBRUARY)) if has_ids else saved("february.txt", "\n".join(FEBRUARY))
    assert counts(make_index(january)) == [4, 4, 0, 0, 4]
    make_index(february).refused("4 of its 4", "--add", "--allow-removed")
    assert counts(make_index(february, "--add")) == [6, 2, 0, 0, 2]
    assert counts(make_index(february, "--add")) == [6, 0, 0, 0, 0]
    found = search("the")
    assert sorted(row["text"] for row in found) == sorted(JANUARY + FEBRUARY)
    assert len({row["id"] for row in found}) == 6
    assert counts(make_index(february, "--allow-removed")) == [2, 0, 0, 4, 0]


def test_a_changed_text_or_column_is_counted_and_replaces_its_document(make_index, search, sites, saved):
    make_index(sites)
    edited = sites.read_text().replace("Hull", "Ayr").replace("is noisy", "rattles").replace("w5", "w6")
    assert counts(make_index(saved("edited.csv", edited))) == [5, 0, 2, 0, 1]
    assert counts(make_index(saved("one.csv", "id,text,year\nw1,The seal is mended now,n/a"), "--add")) == [
        5,
        0,
        1,
        0,
        1,
    ]
    assert [row["text"] for row in search("pump", "--where", "id=w1")] == ["The seal is mended now"]
    assert [row["id"] for row in search("pump", "--where", "year>2022")] == ["w4"]


def zeroed(content):
    return content[:128] + bytes(len(content) - 128)


DAMAGE = {
    "vectors.npy": zeroed,
    "passages.arrow": lambda content: content.replace(b"leaks", b"lurks"),
    "documents.arrow": zeroed,
    "bm25/data.csc.index.npy": zeroed,
    "index.json": lambda content: content.replace(b'"en"', b'"de"'),
    "model/model.json": lambda content: content[:20],
}


@pytest.mark.parametrize("name", DAMAGE)
def test_damage_is_named_and_a_rebuild_mends_it(cli, make_index, search, sites, tmp_path, name):
    make_index(sites)
    before = search("overheating")
    path = tmp_path / "index" / name
    path.write_bytes(DAMAGE[name](path.read_bytes()))
    cli("sentences", "search", "overheating", "--in", tmp_path / "index").refused(name, "damaged")
    assert counts(make_index(sites))[-1] == 5
    assert search("overheating") == before


@pytest.mark.parametrize("name", ["vectors.npy", "passages.arrow"])
def test_an_index_from_before_digests_shows_damage_and_can_be_rebuilt(cli, sites, small_encoder, tmp_path, name):
    folder = unpack("ad1636d", tmp_path) / "indexes/tickets"
    (folder / name).write_bytes(zeroed((folder / name).read_bytes()))
    cli("sentences", "search", "pump", "--in", folder).refused(name, "damaged")
    assert cli("sentences", "index", sites, "--model", small_encoder, "--out", folder, "--allow-removed").code == 0
