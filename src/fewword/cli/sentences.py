"""The `fewword sentences` commands. They call the library directly: no server, and no file but those asked for."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from fewword.cli import options
from fewword.cli.printing import print_scores, print_table
from fewword.errors import InputError, Tally

log = logging.getLogger(__name__)
app = typer.Typer(help="Sentence vectors from running text.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def train(
    corpus: options.Corpus,
    out: options.ModelOut,
    vectors: options.VectorFile = None,
    words_model: options.WordsModel = None,
    text_column: options.TextColumn = None,
    steps: options.Steps = None,
    minutes: options.Minutes = None,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
) -> None:
    """Train on running text. Ends with held-out next-sentence retrieval, beside TF-IDF and mean word vectors."""
    from fewword.sentences.settings import EncoderSettings

    settings = EncoderSettings.parse(options.one_budget(steps, minutes) | {"seed": seed}, "train")
    from fewword.loading import model_folder
    from fewword.sentences.training import train_to_folder

    words = model_folder(words_model) if words_model else None
    print_scores(train_to_folder(corpus, out, settings, vectors, words, text_column).facts["held_out"], as_json)


@app.command()
def encode(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table, or a text on each line.")],
    model: options.Model,
    out: Annotated[Path, typer.Option(metavar="FILE", help=".npy, or .parquet with your columns.")],
    text_column: options.TextColumn = None,
) -> None:
    """A vector for each row, in their order."""
    if out.suffix.lower() not in (".npy", ".parquet"):
        raise InputError(f"{out}: the name must end in .npy or .parquet.")
    from fewword.formats.output import atomic_write, check_output
    from fewword.loading import model_folder
    from fewword.sentences.folder import open_model, space_id
    from fewword.sentences.search import encoding

    folder, tally = model_folder(model), Tally()
    check_output(out, [file, folder])
    batches = encoding.encoded(open_model(folder), file, text_column, tally)
    with atomic_write(out) as draft:
        if out.suffix.lower() == ".npy":
            encoding.write_npy(batches, draft)
        else:
            encoding.write_parquet(batches, draft, space_id(folder), str(file))
    log.info("Encoded %s: %s.", file, tally)


@app.command()
def search(
    query: Annotated[str, typer.Argument(metavar="QUERY")],
    within: Annotated[Path, typer.Option("--in", metavar="FILE", help="Parquet from encode, or any file it takes.")],
    model: options.Model,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many rows to show.")] = 10,
    text_column: options.TextColumn = None,
    as_json: options.AsJson = False,
) -> None:
    """The rows nearest to the query, by cosine."""
    from fewword.loading import model_folder
    from fewword.sentences.folder import open_model, space_id
    from fewword.sentences.search import encoding

    folder = model_folder(model)
    print_table(encoding.search(open_model(folder), space_id(folder), query, within, top, text_column), as_json)


@app.command()
def evaluate(
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="Texts with a label each.")],
    model: options.Model,
    label_column: Annotated[str | None, typer.Option(metavar="NAME", help="The column of labels.")] = None,
    text_column: options.TextColumn = None,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
) -> None:
    """Cross-validate a classifier on the vectors, beside TF-IDF, mean word vectors and the majority class."""
    from fewword.loading import model_folder
    from fewword.sentences.evaluate.classification import compare, read_classes
    from fewword.sentences.folder import open_model
    from fewword.sentences.training import simple_methods

    predictor, tally = open_model(model_folder(model)), Tally()
    texts, classes = read_classes(table, text_column, label_column, tally)
    log.info("Read %s: %s.", table, tally)
    print_scores(compare(texts, classes, simple_methods(predictor), seed), as_json)


@app.command()
def images(
    captions: Annotated[Path, typer.Argument(metavar="CAPTIONS", help="A table of images and captions, or COCO JSON.")],
    model: options.Model,
    features: Annotated[Path | None, typer.Option(metavar="FILE", help="Ready image features, as .npy.")] = None,
    folder: Annotated[Path | None, typer.Option("--images", metavar="DIR", help="The image files.")] = None,
    vision_model: Annotated[str, typer.Option(metavar="NAME", help="Hub name or folder.")] = "microsoft/resnet-50",
    image_column: Annotated[str | None, typer.Option(metavar="NAME", help="The column that names the image.")] = None,
    text_column: options.TextColumn = None,
    steps: options.Steps = None,
    minutes: options.Minutes = None,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
) -> None:
    """Learn to match images with captions, and rank the held-out ones both ways."""
    options.one_budget(steps, minutes)
    if (features is None) == (folder is None) or (minutes is not None and not minutes > 0):
        raise InputError("Give either --features or --images, and any --minutes above zero.")
    from fewword.loading import model_folder
    from fewword.sentences.api import SentenceEncoder
    from fewword.sentences.images import ranking
    from fewword.sentences.images.captions import image_features, read_captions, read_features
    from fewword.training.loop import Budget

    encoder, tally = SentenceEncoder.open(model_folder(model)), Tally()
    texts, names, owners = read_captions(captions, text_column, image_column, tally)
    log.info("Read %s: %s.", captions, tally)
    found = (
        image_features(folder, names, vision_model) if folder else read_features(features or Path(), len(names), owners)
    )
    budget = Budget(steps or max(15 * len(texts) // ranking.BATCH, 100), minutes)
    rows = ranking.rank_images(found, encoder.encode(texts), owners, budget, seed)
    if rows[0]["among"] < ranking.SCORED_IMAGES:
        log.warning(
            "Only %d images are held out. That shows whether it learns, but is too small for a score: "
            "published figures rank among 1,000.",
            rows[0]["among"],
        )
    print_table(rows, as_json)
