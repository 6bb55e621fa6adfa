"""The `fewword tagger` commands. They call the library directly: no server, and no file but those asked for."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, get_args

import typer

import fewword
from fewword.cli import options
from fewword.cli.printing import print_json, print_table
from fewword.errors import InputError
from fewword.formats.atomic_output import check_output

if TYPE_CHECKING:
    from fewword.tagger.exports import TaggedFile

log = logging.getLogger(__name__)

app = typer.Typer(
    help="Label texts, and highlight the words that show it.", no_args_is_help=True, rich_markup_mode=None
)

Positive = Annotated[list[str] | None, typer.Option(metavar="VALUE", help="The label to highlight; may be repeated.")]
ENCODER_HELP = "A hub name, a folder or none. Without vectors, the default suits the language."
Encoder = Annotated[str | None, typer.Option(metavar="NAME", help=ENCODER_HELP)]
TuneEncoder = Annotated[bool, typer.Option("--tune-encoder", help="Also train the encoder's top layers; it is slower.")]
Corrections = Annotated[
    list[Path] | None, typer.Option(metavar="FILE", help="Rows with marked words or a class; may be repeated.")
]
Tune = Annotated[int | None, typer.Option(min=1, metavar="N", help="Also tune the threshold on N sentences.")]

Format = Literal["jsonl", "csv", "xlsx", "conll", "label-studio", "html"]

FORMAT_OF_SUFFIX = {f".{name}": name for name in get_args(Format)} | {".tsv": "csv", ".htm": "html", ".xlsm": "xlsx"}


@app.command()
@options.reads_files
def train(
    reading: options.Reading,
    out: options.ModelOut,
    table: Annotated[
        Path | None, typer.Argument(metavar="TABLE", help="CSV, TSV, Excel, Parquet, JSON Lines or CoNLL.")
    ] = None,
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A class on each line: NAME, or NAME: description.")
    ] = None,
    unlabelled: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="More texts, for one class to a row; may be repeated.")
    ] = None,
    label_column: options.LabelColumns = None,
    positive: Positive = None,
    vectors: options.VectorFile = None,
    words_model: options.WordsModel = None,
    encoder: Encoder = None,
    tune_encoder: TuneEncoder = False,
    corrections: Corrections = None,
    preset: options.Preset = None,
    device: options.Device = None,
    steps: options.Steps = None,
    minutes: options.Minutes = None,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
) -> None:
    """Train on labelled rows, or on classes' names. Ends with the held-out score and each label's top words."""
    budget = options.one_budget(steps, minutes)
    from fewword.loading import model_folder

    tagger = fewword.tagger.train(
        table,
        out,
        labels=labels,
        unlabelled=unlabelled or [],
        label_column=label_column or [],
        positive=positive or [],
        vectors=vectors,
        words_model=model_folder(words_model) if words_model else None,
        encoder=encoder,
        tune_encoder=tune_encoder,
        corrections=corrections or [],
        seed=seed,
        preset=preset,
        device=device,
        **budget,
        **dict(reading),
    )
    if as_json:
        print_json(
            {"held_out": tagger.held_out, "top_words": tagger.top_words, "corrections": tagger.corrections_score}
        )
        return
    print_table(tagger.held_out)
    for label, words in tagger.top_words.items():
        print(f"Top words for {label}: {', '.join(words)}")


def _write_heat_map(tagged: "TaggedFile", out: Path | None) -> None:
    """This writer is not with the others, because pages are a layer above the tagger."""
    from fewword.report.pages import heat_map
    from fewword.tagger.exports import CONFIDENCE, colours, heat_row, write_text

    rows = (heat_row(result, tagged.tagger.language, tagged.threshold) for result in tagged)
    classes = tagged.tagger.labels if tagged.tagger.has_classes else []
    labels = [CONFIDENCE] if classes else tagged.tagger.labels
    write_text(heat_map(tagged.path.name, rows, colours(labels), classes), out)


@app.command()
@options.reads_files
def tag(
    reading: options.Reading,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table, JSON Lines, CoNLL, or a text on each line.")],
    model: options.Model,
    kind: Annotated[Format | None, typer.Option("--format", help="By default, as --out ends, or jsonl.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="In place of standard output.")] = None,
    threshold: Annotated[float, typer.Option(min=0, max=1, metavar="T", help="Highlight tokens above this.")] = 0.5,
) -> None:
    """Score each text and each of its tokens, for every label."""
    suffix = out.suffix.lower() if out else ""
    if not kind and suffix in (".parquet", ".xls", ".ods"):
        raise InputError(f"{out}: cannot write this format. Choose from {', '.join(get_args(Format))}.")
    if kind == "xlsx" and out is None:
        raise InputError("--format xlsx needs --out FILE.xlsx.")
    from fewword.loading import model_folder
    from fewword.tagger.exports import WRITERS, TaggedFile
    from fewword.text.languages import warn_if_another

    writers = WRITERS | {"html": _write_heat_map}
    write = writers[kind or FORMAT_OF_SUFFIX.get(suffix, "jsonl")]
    folder = model_folder(model)
    if out:
        check_output(out, [file, folder])
    tagger = fewword.Tagger.open(folder)
    warn_if_another(reading.language, tagger.language)
    tagged = TaggedFile(tagger, file, reading, threshold)
    write(tagged, out)
    log.info("Tagged %s: %s.", file, tagged.tally)


@app.command()
@options.reads_files
def review(
    reading: options.Reading,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table, JSON Lines, CoNLL, or a text on each line.")],
    model: options.Model,
    corrections: Annotated[Path, typer.Option(metavar="FILE", help="The .jsonl file that keeps your changes.")],
    port: options.Port = 5002,
    allow_host: options.AllowHosts = None,
) -> None:
    """Correct the highlights on a local page, and retrain from there."""
    from fewword.serving.live_model import LiveModel
    from fewword.serving.review import serve_review, tagger_of
    from fewword.tagger.review.sheet import ReviewedSheet
    from fewword.text.languages import warn_if_another

    check_output(corrections, [file, Path(model) if Path(model).is_dir() else None])
    live = LiveModel(model)
    tokeniser = tagger_of(live).tokeniser
    warn_if_another(reading.language, tokeniser.rules.language)
    serve_review(ReviewedSheet.read(file, reading, tokeniser), live, corrections, port, allow_host or [])


@app.command()
@options.reads_files
def evaluate(
    reading: options.Reading,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="With gold tokens, spans or sentence labels.")],
    model: options.Model,
    tune: Tune = None,
    label_column: options.LabelColumns = None,
    positive: Positive = None,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
) -> None:
    """Score a tagger against gold labels."""
    from fewword.loading import model_folder
    from fewword.tagger.classes.training import class_scores
    from fewword.tagger.data.labelled import read_labelled
    from fewword.tagger.evaluate import evaluate
    from fewword.tagger.settings import Columns
    from fewword.text.languages import warn_if_another

    tagger = fewword.Tagger.open(model_folder(model))
    columns = Columns.parse(
        dict(reading) | {"label_columns": label_column or [], "positive": positive or []}, "evaluate"
    )
    warn_if_another(reading.language, tagger.language)
    labelled = read_labelled(file, columns, tagger.tokeniser, need_positive=False)
    if tagger.has_classes and tune:
        raise InputError(f"{model}: it gives one class to a row, and so has no threshold for --tune to set.")
    if tagger.has_classes:
        results = {"sentences": class_scores(tagger.classes, labelled), "tokens": [], "tuned": []}
    else:
        results = evaluate(tagger.predictor, labelled, tune, seed)
    if as_json:
        print_json(results)
        return
    titles = {"sentences": "Sentences", "tokens": "Tokens, zero-shot", "tuned": "Tokens of the sentences not tuned on"}
    for name, rows in results.items():
        if rows:
            print(f"{titles[name]}:")
            print_table(rows)
