"""The `fewword sentences` commands. They call the library directly: no server, and no file but those asked for."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fewword.cli import options
from fewword.cli.printing import print_scores, print_table
from fewword.errors import InputError

if TYPE_CHECKING:
    from fewword.sentences.api import SentenceEncoder

app = typer.Typer(help="Sentence vectors from running text.", no_args_is_help=True, rich_markup_mode=None)


def _open(model: str) -> "SentenceEncoder":
    from fewword.loading import model_folder
    from fewword.sentences.api import SentenceEncoder

    return SentenceEncoder.open(model_folder(model))


@app.command()
def train(
    corpus: options.Corpus,
    out: options.ModelOut,
    vectors: options.VectorFile = None,
    words_model: options.WordsModel = None,
    text_column: options.TextColumn = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    steps: options.Steps = None,
    minutes: options.Minutes = None,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
) -> None:
    """Train on running text. Ends with held-out next-sentence retrieval, beside TF-IDF and mean word vectors."""
    budget = options.one_budget(steps, minutes)
    from fewword import sentences
    from fewword.loading import model_folder

    words = model_folder(words_model) if words_model else None
    encoder = sentences.train(
        corpus,
        out,
        vectors=vectors,
        words_model=words,
        text_column=text_column,
        encoding=encoding,
        sheet=sheet,
        seed=seed,
        **budget,
    )
    print_scores(encoder.held_out, as_json)


@app.command()
def encode(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table, or a text on each line.")],
    model: options.Model,
    out: Annotated[Path, typer.Option(metavar="FILE", help=".npy, or .parquet with your columns.")],
    text_column: options.TextColumn = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
) -> None:
    """A vector for each row, in their order."""
    from fewword.formats.output import check_output

    check_output(out, [file, Path(model)])
    _open(model).encode_file(file, out, text_column=text_column, encoding=encoding, sheet=sheet)


@app.command()
def search(
    query: Annotated[str, typer.Argument(metavar="QUERY")],
    within: Annotated[Path, typer.Option("--in", metavar="FILE", help="Parquet from encode, or any file it takes.")],
    model: options.Model,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many rows to show.")] = 10,
    text_column: options.TextColumn = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    as_json: options.AsJson = False,
) -> None:
    """The rows nearest to the query, by cosine."""
    print_table(
        _open(model).search(query, within, top=top, text_column=text_column, encoding=encoding, sheet=sheet), as_json
    )


@app.command()
def evaluate(
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="Texts with a label each.")],
    model: options.Model,
    label_column: Annotated[str | None, typer.Option(metavar="NAME", help="The column of labels.")] = None,
    text_column: options.TextColumn = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
) -> None:
    """Cross-validate a classifier on the vectors, beside TF-IDF, mean word vectors and the majority class."""
    from fewword.sentences.evaluate.classification import compare, read_classes
    from fewword.sentences.evaluation import methods_of

    methods = methods_of(_open(model))
    texts, classes = read_classes(table, text_column, label_column, encoding, sheet)
    print_scores(compare(texts, classes, methods, seed), as_json)


@app.command()
def images(
    captions: Annotated[Path, typer.Argument(metavar="CAPTIONS", help="A table of images and captions, or COCO JSON.")],
    model: options.Model,
    features: Annotated[Path | None, typer.Option(metavar="FILE", help="Ready image features, as .npy.")] = None,
    folder: Annotated[Path | None, typer.Option("--images", metavar="DIR", help="The image files.")] = None,
    vision_model: Annotated[str, typer.Option(metavar="NAME", help="Hub name or folder.")] = "microsoft/resnet-50",
    image_column: Annotated[str | None, typer.Option(metavar="NAME", help="The column that names the image.")] = None,
    text_column: options.TextColumn = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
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
    from fewword.sentences.images.captions import Captions
    from fewword.sentences.images.ranking import rank_images

    encoder = _open(model)
    table = Captions.read(captions, text_column, image_column, encoding, sheet)
    if folder:
        vectors = table.compute_features(folder, vision_model)
    elif features:
        vectors = table.read_features(features)
    print_table(rank_images(vectors, encoder.encode(table.texts), table.owners, steps, minutes, seed), as_json)
