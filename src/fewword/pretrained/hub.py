"""Pretrained models by hub name or folder. They need an extra, and none of their code is run."""

from pathlib import Path
from typing import Any

from fewword.errors import InputError


def hub_library(extra: str) -> Any:
    """`transformers`, made quiet. `extra` is the extra of fewword to suggest if it is not installed."""
    try:
        import transformers
    except ImportError:
        raise InputError(f"This needs fewword's `{extra}` extra. In its clone: pip install '.[{extra}]'") from None
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def load_from_hub(kind: Any, name: str, **options: Any) -> Any:
    """`kind.from_pretrained`, with one line for each way in which it fails."""
    if not Path(name).is_dir() and (name.startswith((".", "/", "~")) or name.count("/") > 1):
        raise InputError(f"{name}: no such folder.")
    try:
        return kind.from_pretrained(name, trust_remote_code=False, **options)
    except Exception as error:  # the hub, its HTTP client and each file reader have errors of their own
        first_line = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{name}: cannot be loaded as a pretrained model ({first_line[:200]}). "
            "Give a folder or a Hugging Face name that has safetensors weights."
        ) from None
