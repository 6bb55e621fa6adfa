"""Image-sentence ranking (Kiros et al. 2015): a linear map for each side, and a margin over sampled negatives."""

import io
import json
import logging
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn
from torch.nn import functional

from fewword.devices import choose_device
from fewword.errors import InputError, Tally
from fewword.formats.input_files import Source, open_source
from fewword.formats.tables import find_column, numbered_table, plain_name, text_column_first
from fewword.metrics import ranks_of
from fewword.pretrained.vision import image_features
from fewword.text.sentence_splitting import IngestSettings
from fewword.training.loop import Budget, run_training

log = logging.getLogger(__name__)

IMAGE_NAMES = ("image", "filename", "file", "imageid", "imagepath", "path")
FEWEST_IMAGES = 10

WIDTH = 1_000
MARGIN = 0.2
NEGATIVES = 50
BATCH = 128
PASSES = 15
RECALLS = (1, 5, 10)
SCORED_IMAGES = 1_000
HELD_OUT_SHARE = 0.2


def _read_frame(source: Source, tally: Tally) -> pl.DataFrame:
    """COCO's JSON comes in the order of its `images`, as their features would. Anything else is read as a table."""
    if source.suffix == ".json":
        with suppress(ValueError, KeyError, TypeError):
            coco = json.loads(source.content.decode(source.encoding))
            places = {image["id"]: place for place, image in enumerate(coco["images"])}
            files = {image["id"]: image["file_name"] for image in coco["images"]}
            captions = sorted(coco["annotations"], key=lambda each: places[each["image_id"]])
            return pl.DataFrame({"image": files[each["image_id"]], "caption": each["caption"]} for each in captions)
        source.stream = io.BytesIO(source.content)
    return numbered_table(source, tally)[0]


@dataclass
class Captions:
    texts: list[str]
    images: list[str]  # their names, in order of first mention
    owners: np.ndarray  # for each text, the place of its image

    @classmethod
    def read(cls, path: Path, reading: IngestSettings, image_column: str | None) -> Self:
        tally = Tally()
        with open_source(path, reading.encoding, reading.sheet) as source:
            frame = _read_frame(source, tally)
        likely = (column for name in IMAGE_NAMES for column in frame.columns if plain_name(column) == name)
        image = find_column(str(path), frame.columns, image_column) if image_column else next(likely, None)
        if image is None or frame.width < 2:
            columns = ", ".join(frame.columns)
            raise InputError(f"{path}: needs captions and images. Name one of {columns} with --image-column.")
        text = text_column_first(str(path), frame.drop(image), reading.text_column)
        rows = frame.select(image, text).select(pl.all().str.strip_chars().replace("", None)).drop_nulls()
        tally.dropped["rows with no caption or no image"] += len(frame) - len(rows)
        names = rows[image].unique(maintain_order=True)
        if len(names) < FEWEST_IMAGES:
            raise InputError(f"{path}: captions for {len(names)} images; ranking needs {FEWEST_IMAGES} at least.")
        tally.kept["captions"] += len(rows)
        log.info("Read %s: %s.", path, tally)
        owners = rows[image].cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int64)
        return cls(rows[text].to_list(), names.to_list(), owners)

    def read_features(self, path: Path) -> np.ndarray:
        """A row for each image, from a .npy matrix that has one for each image or one for each caption."""
        try:
            matrix = np.array(np.load(path, allow_pickle=False), np.float32)
        except (OSError, ValueError, EOFError, TypeError) as error:
            raise InputError(f"{path}: not a .npy matrix of numbers ({error}).") from None
        if matrix.ndim != 2 or len(matrix) not in (len(self.images), len(self.texts)) or not np.isfinite(matrix).all():
            raise InputError(
                f"{path}: shape {matrix.shape}, but expected finite numbers in a row for each of {len(self.images):,} "
                f"images or of {len(self.texts):,} captions."
            )
        _, first_captions = np.unique(self.owners, return_index=True)
        return matrix if len(matrix) == len(self.images) else matrix[first_captions]

    def compute_features(self, folder: Path, vision_model: str) -> np.ndarray:
        if missing := [name for name in self.images if not (folder / name).is_file()]:
            raise InputError(f"{folder}: lacks {len(missing):,} of the captioned images, such as {missing[0]}.")
        return image_features([folder / name for name in self.images], vision_model)


class JointSpace(nn.Module):
    def __init__(self, image_width: int, sentence_width: int) -> None:
        super().__init__()
        self.images = nn.Linear(image_width, WIDTH)
        self.sentences = nn.Linear(sentence_width, WIDTH)

    def forward(self, images: Tensor, sentences: Tensor) -> Tensor:
        """(images, sentences): cosines."""
        return functional.normalize(self.images(images)) @ functional.normalize(self.sentences(sentences)).T


def margin_loss(scores: Tensor, negative: Tensor) -> Tensor:
    """scores: (pairs, pairs), true pairs on the diagonal. Pair i is set against each pair in negative[i]."""
    true = scores.diagonal()[:, None]
    shortfalls = (MARGIN - true + scores).relu() + (MARGIN - true + scores.T).relu()
    return (shortfalls * negative).sum(1).mean()


def _summary(direction: str, ranks: np.ndarray) -> dict[str, Any]:
    shares = {f"recall@{top}": float((ranks <= top).mean()) for top in RECALLS}
    return {"direction": direction, **shares, "median_rank": float(np.median(ranks))}


def recalls(scores: np.ndarray, owners: np.ndarray) -> list[dict[str, Any]]:
    """scores: (images, captions). An image is ranked by its best own caption, among the other images' captions."""
    is_own = owners == np.arange(len(scores))[:, None]
    best_own = np.where(is_own, scores, -np.inf).max(axis=1)
    caption_ranks = ranks_of(best_own, np.column_stack([best_own, np.where(is_own, -np.inf, scores)]))
    image_ranks = ranks_of(scores[owners, np.arange(len(owners))], scores.T)
    return [_summary("image to sentence", caption_ranks), _summary("sentence to image", image_ranks)]


def _centred(features: np.ndarray, training_rows: np.ndarray, device: torch.device) -> Tensor:
    centred = features - features[training_rows].mean(axis=0)
    return functional.normalize(torch.tensor(centred, dtype=torch.float32, device=device))


def rank_images(
    images: np.ndarray, captions: np.ndarray, owners: np.ndarray, steps: int | None, minutes: float | None, seed: int
) -> list[dict[str, Any]]:
    """Caption c belongs to images[owners[c]]. A fifth of the images, up to 1,000, are held out with their captions."""
    torch.manual_seed(seed)
    device = choose_device()
    order = np.random.default_rng(seed).permutation(len(images))
    held_out, train = np.split(order, [min(round(len(images) * HELD_OUT_SHARE), SCORED_IMAGES)])
    train_captions = np.flatnonzero(np.isin(owners, train))
    image_rows = _centred(images, train, device)
    caption_rows = _centred(captions, train_captions, device)
    space = JointSpace(images.shape[1], captions.shape[1]).to(device)

    @torch.no_grad()
    def score(name: str, chosen: np.ndarray) -> list[dict[str, Any]]:
        chosen = np.sort(chosen)
        their_captions = np.flatnonzero(np.isin(owners, chosen))
        scores = space(image_rows[chosen], caption_rows[their_captions]).cpu().numpy()
        rows = recalls(scores, np.searchsorted(chosen, owners[their_captions]))
        return [{"images": name, "among": len(chosen), **row} for row in rows]

    def draw(step: int, _: float) -> np.random.Generator:
        return np.random.default_rng([seed, step])

    def loss_of(rng: np.random.Generator) -> Tensor:
        chosen = rng.choice(train_captions, min(BATCH, len(train_captions)), replace=False)
        sampled = rng.random((len(chosen), len(chosen))) < NEGATIVES / len(chosen)
        negative = torch.from_numpy(sampled & (owners[chosen, None] != owners[chosen])).to(device)
        return margin_loss(space(image_rows[owners[chosen]], caption_rows[chosen]).float(), negative)

    before = score("held out, before training", held_out)
    optimiser = torch.optim.Adam(space.parameters(), 1e-3, fused=True)
    budget = Budget(steps or max(PASSES * len(captions) // BATCH, 100), minutes)
    run_training(space, [optimiser], draw, loss_of, budget, label="ranking")
    if len(held_out) < SCORED_IMAGES:
        log.warning(
            f"Only {len(held_out)} images are held out. That shows whether it learns, but is too small for a score: "
            "published figures rank among 1,000."
        )
    return [*score("held out", held_out), *before, *score("trained on", train[:SCORED_IMAGES])]
