"""Draw the README's picture: run its `words infer --html` command, and photograph the page.

Run it in the checkout, after `make run`. It needs Chromium.
"""

import argparse
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

CHECKOUT = Path(__file__).parents[1]
WIDTH = 900


def readme_command() -> list[str]:
    text = (CHECKOUT / "README.md").read_text("utf-8").replace("\\\n", " ")
    (command,) = re.findall(r"^fewword words infer .*--html.*$", text, re.MULTILINE)
    return shlex.split(command)


def photograph(page_file: Path, out: Path) -> None:
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": WIDTH, "height": 1})
        page.goto(page_file.as_uri())
        page.screenshot(path=out, full_page=True)
        browser.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="in place of the one that the README names")
    parser.add_argument("--out", type=Path, default=CHECKOUT / "docs/example.png")
    arguments = parser.parse_args()
    command = readme_command()
    if arguments.model:
        command[command.index("--model") + 1] = arguments.model
    with tempfile.TemporaryDirectory() as scratch:
        page_file = Path(scratch, "why.html")
        command[command.index("--html") + 1] = str(page_file)
        subprocess.run([sys.executable, "-m", *command], check=True)
        photograph(page_file, arguments.out)


if __name__ == "__main__":
    main()
