"""Each release has an archive of what it stored, and a file of what it answered. `record.py` makes both."""

import json
import tarfile
from pathlib import Path

STORED = Path(__file__).with_name("stored")


def unpack(release, folder):
    with tarfile.open(STORED / f"{release}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def recorded(release):
    return json.loads((STORED / f"{release}.json").read_text(encoding="utf-8"))
