"""The `fewword sentences` commands. They call the library directly: no server, and no file but those asked for."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fewword.cli import options
from fewword.cli.printing import print_scores, print_table
from fewword.errors import InputError
from fewword.formats.atomic_output import check_output

if TYPE_CHECKING:
    from fewword.search.api import SearchIndex
    from fewword.sentences.api import SentenceEncoder
    from fewword.sentences.encode_file import TextFile

log = logging.getLogger(__name__)

app = typer.Typer(help="Sentence vectors and search, with no labels.", no_args_is_help=True, rich_markup_mode=None)

ENCODER_HELP = "A folder, an MLflow URI or a hub name. The default suits the language; an index keeps its own."
AnyEncoder = Annotated[str | None, typer.Option("--model", metavar="MODEL", help=ENCODER_HELP)]
Queries = Annotated[Path | None, typer.Option(metavar="FILE", help="A table with an id and a text for each query.")]


def _open(model: str | None, language: str = "en") -> "SentenceEncoder":
    from fewword.loading import encoder_place
    from fewword.sentences.api import SentenceEncoder

    return SentenceEncoder.of_any(model and encoder_place(model), language)


def _with_encoder(path: Path, reading: options.Reading, model: str | None) -> "tuple[TextFile, SentenceEncoder]":
    """A file of texts, and the encoder that is named or else the default one for their language."""
    from fewword.sentences.encode_file import TextFile

    file = TextFile(path, reading)
    return file, _open(model) if model else _open(None, file.take_language(reading.language))


def _open_index(place: str, model: str | None, language: str | None) -> "SearchIndex":
    from fewword.loading import is_uri, model_folder
    from fewword.search.api import SearchIndex
    from fewword.text.languages import warn_if_another

    opened = SearchIndex.open(model_folder(place) if is_uri(place) else Path(place))
    warn_if_another(language, opened.engine.language)
    if model and _open(model).space_id != opened.space_id:
        raise InputError(f"{place}: built with another model than {model}. Leave out --model, or index again.")
    return opened


@app.command()
@options.reads_files
def train(
    reading: options.Reading,
    corpus: options.Corpus,
    out: options.ModelOut,
    vectors: options.VectorFile = None,
    words_model: options.WordsModel = None,
    encoder: options.Encoder = None,
    preset: options.Preset = None,
    device: options.Device = None,
    steps: options.Steps = None,
    minutes: options.Minutes = None,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
) -> None:
    """Adapt a pretrained --encoder, or train a GRU on running text. Ends with held-out scores beside baselines."""
    budget = options.one_budget(steps, minutes)
    from fewword import sentences
    from fewword.loading import is_uri, model_folder

    words = model_folder(words_model) if words_model else None
    trained = sentences.train(
        corpus,
        out,
        vectors=vectors,
        words_model=words,
        encoder=model_folder(encoder) if encoder and is_uri(encoder) else encoder,
        seed=seed,
        preset=preset,
        device=device,
        **budget,
        **dict(reading),
    )
    print_scores(trained.held_out, as_json)


@app.command()
@options.reads_files
def encode(
    reading: options.Reading,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table, or a text on each line.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help=".npy, or .parquet with your columns.")],
    model: AnyEncoder = None,
) -> None:
    """A vector for each row, in their order."""
    from fewword.sentences.encode_file import write_vectors

    check_output(out, [file, Path(model) if model else None])
    texts, encoder = _with_encoder(file, reading, model)
    write_vectors(encoder.predictor, texts, out)


@app.command()
def generate(
    text: Annotated[str, typer.Argument(metavar="TEXT")],
    model: options.Model,
    sentences: Annotated[int, typer.Option(min=1, metavar="N", help="How many to write.")] = 5,
    seed: options.Seed = 0,
) -> None:
    """Continue a text, a sentence on each line. The model must be the paper's, which has a decoder."""
    from fewword.sentences.skip_thought.predictor import continuation

    print(*continuation(_open(model).predictor, text, sentences, seed), sep="\n")


@app.command()
@options.reads_files
def index(
    reading: options.Reading,
    text_columns: list[str],
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Documents, tables, text files or folders.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The index to write or bring up to date.")],
    model: AnyEncoder = None,
    id_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default id or _id; none numbers the rows.")
    ] = None,
    glossary: options.Glossary = None,
    add: Annotated[bool, typer.Option("--add", help="Keep the index's other documents.")] = False,
    allow_removed: Annotated[bool, typer.Option("--allow-removed", help="Even if over half of them go.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Store passages, their vectors and their keywords, for search. A rerun embeds only what has changed."""
    from fewword.search.api import index as make_index

    given: dict[str, Any] = {"id_column": id_column, "glossary": glossary, "add": add, "allow_removed": allow_removed}
    given |= dict(reading) | {"text_column": text_columns}
    made = make_index(files, out, model=_open(model) if model else None, **given)
    print_table([made.counts or {}], as_json)


@app.command()
@options.reads_files
def search(
    reading: options.Reading,
    within: Annotated[str, typer.Option("--in", metavar="INDEX|FILE", help="A folder or a URI; or a file to encode.")],
    query: Annotated[str | None, typer.Argument(metavar="QUERY")] = None,
    queries: Queries = None,
    model: AnyEncoder = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many results to show.")] = 10,
    where: Annotated[
        list[str] | None, typer.Option(metavar="CONDITION", help="Such as site=Leeds or 'year>=2020'; may be repeated.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """The best documents of an index, or the nearest rows of a file. --queries prints a TREC run."""
    if (query is None) == (queries is None):
        raise typer.BadParameter("give either a QUERY or --queries.")
    from fewword.loading import is_uri
    from fewword.search.folder import standing_index

    if query is not None and not (where or is_uri(within) or Path(within).is_dir() or standing_index(Path(within))):
        from fewword.sentences.encode_file import nearest_rows

        texts, encoder = _with_encoder(Path(within), reading, model)
        return print_table(nearest_rows(encoder.predictor, query, texts, top), as_json)
    from fewword.search import trec
    from fewword.search.terminal import for_a_terminal

    opened = _open_index(within, model, reading.language)
    if queries:
        asked = trec.read_queries(queries, reading)
        return print(*trec.run_lines(opened.engine, asked, top, where or []), sep="\n")
    rows = opened.search(query or "", where=where, top=top)
    for note in rows.notes:
        log.warning("%s", note)
    words = opened.engine.reading(query or "").words
    return print_table(rows if as_json else for_a_terminal(rows, words, opened.engine.language), as_json)


@app.command()
@options.reads_files
def evaluate(
    reading: options.Reading,
    table: Annotated[Path | None, typer.Argument(metavar="TABLE", help="Texts with a label each.")] = None,
    model: AnyEncoder = None,
    within: Annotated[str | None, typer.Option("--in", metavar="INDEX", help="An index to judge instead.")] = None,
    queries: Queries = None,
    qrels: Annotated[Path | None, typer.Option(metavar="FILE", help="Judgements, as BEIR or TREC has them.")] = None,
    tune: Annotated[bool, typer.Option("--tune", help="Fit the index's mixture to these queries.")] = False,
    label_column: Annotated[str | None, typer.Option(metavar="NAME", help="The column of labels.")] = None,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
) -> None:
    """Judge an index's searches, or cross-validate a classifier on a table's vectors. Both beside baselines."""
    if within and queries and qrels and not table:
        from fewword.report.tables import search_table
        from fewword.search import tuning
        from fewword.search.evaluate import evaluate_search, judged_queries

        if tune and not Path(within).exists():
            raise InputError(f"{within}: --tune changes an index, so it needs its folder.")
        opened = _open_index(within, model, reading.language).engine
        judged = judged_queries(opened, queries, qrels, reading)
        if tune:
            tuning.tune(opened, judged)
        rows = evaluate_search(opened, judged)
        return print_table(rows if as_json else search_table(rows), as_json)
    if within or queries or qrels or tune or not table:
        raise typer.BadParameter("give either a TABLE, or all of --in, --queries and --qrels.")
    from fewword.sentences.evaluate.baselines import with_baselines
    from fewword.sentences.evaluate.classification import compare, read_classes
    from fewword.text.languages import chosen_language

    texts, classes = read_classes(table, reading, label_column)
    encoder = _open(model) if model else _open(None, chosen_language(reading.language, texts))
    return print_scores(compare(texts, classes, with_baselines(encoder.predictor), seed), as_json)


@app.command("map")
@options.reads_files
def draw_map(
    reading: options.Reading,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table, a text on each line, or a folder.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The HTML page to write.")],
    model: AnyEncoder = None,
    colour: Annotated[str | None, typer.Option("--colour", "--color", metavar="COLUMN", help="To colour by.")] = None,
    seed: options.Seed = 0,
) -> None:
    """An offline page on which texts that are alike lie together."""
    from fewword.report.pages import write_page
    from fewword.search.map import map_of_file

    check_output(out, [file, Path(model) if model else None])
    drawn = map_of_file(file, reading, _open(model) if model else None, colour, seed)
    write_page("map.html", out, name=file.name, map=drawn)
    log.info("The map is in %s.", out)


@app.command()
@options.reads_files
def images(
    reading: options.Reading,
    captions: Annotated[Path, typer.Argument(metavar="CAPTIONS", help="A table of images and captions, or COCO JSON.")],
    model: options.Model,
    features: Annotated[Path | None, typer.Option(metavar="FILE", help="Ready image features, as .npy.")] = None,
    folder: Annotated[Path | None, typer.Option("--images", metavar="DIR", help="The image files.")] = None,
    vision_model: Annotated[str, typer.Option(metavar="NAME", help="Hub name or folder.")] = "microsoft/resnet-50",
    image_column: Annotated[str | None, typer.Option(metavar="NAME", help="The column that names the image.")] = None,
    steps: options.Steps = None,
    minutes: options.Minutes = None,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
) -> None:
    """Learn to match images with captions, and rank the held-out ones both ways."""
    options.one_budget(steps, minutes)
    if (features is None) == (folder is None):
        raise InputError("Give either --features or --images.")
    if minutes is not None and not minutes > 0:
        raise InputError("Give --minutes above zero.")
    from fewword.sentences.image_ranking import Captions, rank_images

    encoder = _open(model)
    table = Captions.read(captions, reading, image_column)
    if folder:
        vectors = table.compute_features(folder, vision_model)
    elif features:
        vectors = table.read_features(features)
    print_table(rank_images(vectors, encoder.encode(table.texts), table.owners, steps, minutes, seed), as_json)
