"""What the manual names but no test runs must at least exist: commands, options, parameters, keywords and links."""

import inspect
import json
import re

import pytest
import typer.core
from ruamel.yaml import YAML

import fewword
from tests.release.manual.not_run import NOT_RUN
from tests.release.manual.pages import PAGES, ROOT, Page

WITH_CHANGELOG = PAGES | {"CHANGELOG.md": Page(ROOT / "CHANGELOG.md")}
OTHER_PROGRAMS = ("mlflow ", "torchrun ", "pip ", "dvc ")
FILE_ENDINGS = (".arrow", ".npy", ".faiss", ".parquet")
OPTION = re.compile(r"(?<![\w-])--[a-z][a-z-]*")


def shell_commands(*start):
    """The words of each line in the manual's shell blocks that starts with the given ones."""
    blocks = [block for page in PAGES.values() for block in page.blocks("sh")]
    return [words for block in blocks for words in block.commands() if tuple(words[: len(start)]) == start]


def names_in_prose():
    return [name for page in PAGES.values() for name in page.names()]


def help_texts(cli, *command):
    """The help of each command, by its name."""
    text = cli(*command, "--help").out
    _, is_group, listing = text.partition("\nCommands:\n")
    if not is_group:
        return {" ".join(command): text}
    texts = {}
    for name in re.findall(r"^  (\w+)", listing, re.MULTILINE):
        texts |= help_texts(cli, *command, name)
    return texts


def anchors_of(path):
    headings = re.findall(r"^#+ (.+)$", Page(path).prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_block_is_a_command_an_example_or_an_output():
    languages = {block.language for page in PAGES.values() for block in page.blocks()}
    assert languages == {"sh", "python", "text"}


@pytest.mark.parametrize(("name", "piece"), [(name, piece) for name in NOT_RUN for piece in NOT_RUN[name]])
def test_an_exemption_covers_exactly_one_block(name, piece):
    assert sum(piece in block.code for block in PAGES[name].blocks()) == 1


def test_every_command_line_parses(cli, monkeypatch):
    monkeypatch.setattr(typer.core.TyperCommand, "invoke", lambda command, context: print("parsed"))
    for _, *arguments in shell_commands("fewword"):
        ran = cli(*arguments)
        assert ran.out == "parsed\n", ran.err


def test_every_command_is_in_the_manual(cli):
    manual = " ".join(page.text for page in PAGES.values())
    assert [command for command in help_texts(cli) if f"fewword {command}" not in manual] == []


def test_every_option_in_the_prose_exists(cli):
    helps = help_texts(cli)
    for name in names_in_prose():
        if name.startswith(OTHER_PROGRAMS):
            continue
        start = name.removeprefix("fewword ") + " "
        own_helps = [text for command, text in helps.items() if start.startswith(f"{command} ")]
        known = OPTION.findall(" ".join(own_helps or helps.values()))
        assert set(OPTION.findall(name)) <= set(known), name


def test_every_fetched_set_is_known(cli):
    known = {row["name"] for row in json.loads(cli("fetch", "--list", "--json").out)}
    arguments = {word for words in shell_commands("fewword", "fetch") for word in words[2:]}
    assert arguments - known == {"--list", "--mirror", "DIR"}


def test_every_benchmark_stage_exists():
    stages = YAML().load(ROOT / "benchmarks/dvc.yaml")["stages"]
    targets = [target for words in shell_commands("dvc", "repro") for target in words[2:]]
    named = {target.removeprefix("benchmarks/dvc.yaml:") for target in targets}
    assert {stage for stage in stages if stage.startswith("results-")} <= named <= set(stages)


def test_every_make_target_exists():
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    named = {target for page in PAGES.values() for target in re.findall(r"[`\n]make ([\w-]+)(?:`|  )", page.text)}
    assert {"run", "test"} <= named <= set(targets)


def test_every_parameter_exists():
    params = YAML().load(ROOT / "params.yaml")
    names = [name for name in names_in_prose() if not name.endswith(FILE_ENDINGS)]
    dotted = [name.partition(":")[0].split(".") for name in names]
    keys = [key for key in dotted if len(key) > 1 and key[0] in params]
    assert keys
    for key in keys:
        section = params
        for part in key:
            assert part in section, ".".join(key)
            section = section[part]


@pytest.mark.parametrize(
    ("name", "phrase", "functions"),
    [
        ("words.md", "`train` and `extend` take", [fewword.words.train, fewword.WordModel.extend]),
        ("words.md", "`train` also takes", [fewword.words.train]),
        (
            "sentences.md",
            "`search` take",
            [fewword.SentenceEncoder.encode_file, fewword.SentenceEncoder.search],
        ),
    ],
)
def test_every_keyword_exists(name, phrase, functions):
    keywords = {keyword.removesuffix("=") for keyword in PAGES[name].names_after(phrase)}
    for function in functions:
        assert keywords <= inspect.signature(function).parameters.keys()


@pytest.mark.parametrize("kind", ["words", "tagger", "sentences"])
def test_train_takes_the_commands_options_as_keywords(cli, kind):
    options = re.findall(r"^  --([a-z-]+)", cli(kind, "train", "--help").out, re.MULTILINE)
    keywords = {option.replace("-", "_") for option in options} - {"json", "help"}
    assert "steps" in keywords
    assert keywords <= inspect.signature(getattr(fewword, kind).train).parameters.keys()


def test_the_manual_names_every_public_name():
    manual = " ".join(page.text for page in PAGES.values())
    assert [name for name in fewword.__all__ if f"fewword.{name}" not in manual] == []


def test_bad_input_raises_the_documented_error():
    with pytest.raises(fewword.InputError, match="nowhere"):
        fewword.load("nowhere")


@pytest.mark.parametrize("name", WITH_CHANGELOG)
def test_every_link_resolves(name):
    page = WITH_CHANGELOG[name]
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.prose):
        target = page.path.parent / (file or name)
        assert target.exists(), file
        assert not anchor or anchor in anchors_of(target), f"{file}#{anchor}"
