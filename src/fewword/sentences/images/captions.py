"""Captions with their images: ready features, or features from a pretrained vision model."""

import json
import logging
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from fewword.errors import InputError, Tally
from fewword.formats.opening import open_source
from fewword.formats.tables import find_column, plain_name, read_table, text_column_first
from fewword.pretrained.vision import image_features

log = logging.getLogger(__name__)

IMAGE_NAMES = ("image", "filename", "file", "imageid", "imagepath", "path")
FEWEST_IMAGES = 10


def _read_frame(path: Path, tally: Tally, encoding: str | None, sheet: str | None) -> pl.DataFrame:
    """COCO's JSON comes in the order of its `images`, as their features would. Anything else is read as a table."""
    with open_source(path, encoding) as source, suppress(ValueError, KeyError, TypeError):
        if source.suffix == ".json":
            coco = json.load(source.text(tally, long_lines=True))
            places = {image["id"]: place for place, image in enumerate(coco["images"])}
            files = {image["id"]: image["file_name"] for image in coco["images"]}
            captions = sorted(coco["annotations"], key=lambda each: places[each["image_id"]])
            return pl.DataFrame({"image": files[each["image_id"]], "caption": each["caption"]} for each in captions)
    return read_table(path, tally, encoding, sheet)


@dataclass
class Captions:
    texts: list[str]
    images: list[str]  # their names, in order of first mention
    owners: np.ndarray  # for each text, the place of its image

    @classmethod
    def read(
        cls, path: Path, text_column: str | None, image_column: str | None, encoding: str | None, sheet: str | None
    ) -> Self:
        tally = Tally()
        frame = _read_frame(path, tally, encoding, sheet)
        likely = (column for name in IMAGE_NAMES for column in frame.columns if plain_name(column) == name)
        image = find_column(str(path), frame.columns, image_column) if image_column else next(likely, None)
        if image is None or frame.width < 2:
            columns = ", ".join(frame.columns)
            raise InputError(f"{path}: needs captions and images. Name one of {columns} with --image-column.")
        text = text_column_first(str(path), frame.drop(image), text_column)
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
