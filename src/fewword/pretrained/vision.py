"""A pretrained vision model as a source of image features."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from tqdm import tqdm

from fewword.devices import choose_device
from fewword.errors import InputError
from fewword.pretrained.load import from_pretrained, hub_library, load_transformer, pretrained_folder

IMAGES_A_BATCH = 16


def _read_image(path: Path) -> Any:
    try:
        with Image.open(path) as image:
            return ImageOps.exif_transpose(image).convert("RGB")
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: not a readable image ({error}).") from None


@torch.no_grad()
def image_features(paths: list[Path], vision_model: str) -> np.ndarray:
    """A row for each image: a transformer's first state, or the mean of a convolutional network's last layer."""
    folder = pretrained_folder(vision_model, reads_text=False)
    hub_library()
    from transformers.models.auto.image_processing_auto import AutoImageProcessor  # this one needs no torchvision

    processor = from_pretrained(AutoImageProcessor, str(folder), backend="pil")
    model = load_transformer(folder).to(choose_device()).eval()
    image_network = getattr(model, "vision_model", model)  # a model such as CLIP has a network for text as well
    parts = []
    for first in tqdm(range(0, len(paths), IMAGES_A_BATCH), desc="images", unit="batch"):
        images = [_read_image(path) for path in paths[first : first + IMAGES_A_BATCH]]
        pixels = processor(images, return_tensors="pt")["pixel_values"].to(model.device, model.dtype)
        states = image_network(pixel_values=pixels).last_hidden_state  # (images, patches, width), or 4 axes
        parts.append(states[:, 0].cpu() if states.ndim == 3 else states.mean((2, 3)).cpu())
    return torch.cat(parts).float().numpy()
