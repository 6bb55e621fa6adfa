"""Captions with their images: ready features, or features from a pretrained vision model."""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import torch
from tqdm import tqdm

from fewword.errors import InputError, Tally
from fewword.formats.opening import open_source
from fewword.formats.tables import find_column, plain_name, read_table, text_column_first
from fewword.pretrained.hub import hub_library, load_from_hub
from fewword.training.devices import choose_device

IMAGE_NAMES = ("image", "filename", "file", "imageid", "imagepath", "path")
FEWEST_IMAGES = 10
IMAGES_A_BATCH = 16


def _coco(path: Path, tally: Tally) -> pl.DataFrame | None:
    """In the order of its `images`, which is the order that their features would have."""
    with open_source(path) as source, suppress(ValueError, KeyError, TypeError):
        if source.suffix == ".json":
            content = json.load(source.text(tally, long_lines=True))
            files = {image["id"]: (place, image["file_name"]) for place, image in enumerate(content["images"])}
            captions = sorted(content["annotations"], key=lambda each: files[each["image_id"]])
            return pl.DataFrame({"image": files[each["image_id"]][1], "caption": each["caption"]} for each in captions)
    return None


def read_captions(
    path: Path, text_column: str | None, image_column: str | None, tally: Tally
) -> tuple[list[str], list[str], np.ndarray]:
    """From a table or COCO's JSON: the captions, the images in order of first mention, and each caption's image."""
    frame = _coco(path, tally)
    frame = read_table(path, tally) if frame is None else frame
    named = (column for name in IMAGE_NAMES for column in frame.columns if plain_name(column) == name)
    image = find_column(str(path), frame.columns, image_column) if image_column else next(named, None)
    if image is None or frame.width < 2:
        raise InputError(
            f"{path}: needs captions and images. Name one of {', '.join(frame.columns)} with --image-column."
        )
    rows = frame.select(image, text_column_first(str(path), frame.drop(image), text_column))
    whole = rows.select(pl.all().str.strip_chars().replace("", None)).drop_nulls()
    tally.dropped["rows with no caption or no image"] += len(rows) - len(whole)
    names = whole[image].unique(maintain_order=True)
    if len(names) < FEWEST_IMAGES:
        raise InputError(f"{path}: captions for {len(names)} images; ranking needs {FEWEST_IMAGES} at least.")
    tally.kept["captions"] += len(whole)
    return (
        whole.to_series(1).to_list(),
        names.to_list(),
        whole[image].cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int64),
    )


def read_features(path: Path, images: int, owners: np.ndarray) -> np.ndarray:
    """A .npy matrix with a row for each image, in order of first mention; or with a row for each caption."""
    try:
        matrix = np.array(np.load(path, allow_pickle=False), np.float32)
    except (OSError, ValueError, EOFError, TypeError) as error:
        raise InputError(f"{path}: not a .npy matrix of numbers ({error}).") from None
    if matrix.ndim != 2 or len(matrix) not in (images, len(owners)) or not np.isfinite(matrix).all():
        raise InputError(
            f"{path}: shape {matrix.shape}, but expected finite numbers in a row for each of {images:,} images "
            f"or of {len(owners):,} captions."
        )
    return matrix if len(matrix) == images else matrix[np.unique(owners, return_index=True)[1]]


@torch.no_grad()
def image_features(folder: Path, names: list[str], vision_model: str) -> np.ndarray:
    if missing := [name for name in names if not (folder / name).is_file()]:
        raise InputError(f"{folder}: lacks {len(missing):,} of the captioned images, such as {missing[0]}.")
    transformers = hub_library("images")
    from PIL import Image, ImageOps
    from transformers.models.auto.image_processing_auto import AutoImageProcessor  # this one needs no torchvision

    def opened(name: str) -> Image.Image:
        try:
            with Image.open(folder / name) as image:
                return ImageOps.exif_transpose(image).convert("RGB")
        except (OSError, Image.DecompressionBombError) as error:
            raise InputError(f"{folder / name}: not a readable image ({error}).") from None

    processor, device = load_from_hub(AutoImageProcessor, vision_model, backend="pil"), choose_device()
    model, parts = load_from_hub(transformers.AutoModel, vision_model, use_safetensors=True).to(device).eval(), []
    for first in tqdm(range(0, len(names), IMAGES_A_BATCH), desc="images", unit="batch"):
        pixels = processor(list(map(opened, names[first : first + IMAGES_A_BATCH])), return_tensors="pt")[
            "pixel_values"
        ]
        found = getattr(model, "vision_model", model)(pixel_values=pixels.to(device, model.dtype))
        states = found.last_hidden_state  # (images, patches, width), or (images, width, height, breadth)
        parts.append((states[:, 0] if states.ndim == 3 else states.mean((2, 3))).float().cpu().numpy())
    return np.concatenate(parts)
