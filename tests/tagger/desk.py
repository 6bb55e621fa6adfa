"""A review that is being served, and the browser's tabs on it."""

import json
import subprocess
import sys
from contextlib import contextmanager

import httpx
import polars as pl
import pytest
from playwright.sync_api import expect

from fewword.workspace.processes import child_process
from fewword.workspace.servers import free_port

expect.set_options(timeout=30_000)


class Desk:
    """A sheet, its corrections, and the command that serves them."""

    def __init__(self, folder, model, texts):
        self.folder = folder
        self.model = model
        self.corrections = folder / "fixed.jsonl"
        self.url = f"http://127.0.0.1:{free_port()}/"
        pl.DataFrame({"id": range(len(texts)), "text": texts}).write_csv(folder / "queue.csv")

    @contextmanager
    def serving(self):
        options = ["--model", str(self.model), "--corrections", "fixed.jsonl", "--port", str(httpx.URL(self.url).port)]
        command = [sys.executable, "-m", "fewword", "tagger", "review", "queue.csv", *options]
        with child_process(command, cwd=self.folder, stdout=subprocess.PIPE, text=True) as process:
            assert self.url in process.stdout.readline()
            yield process

    def saved(self):
        """The marked words of each row on the disk."""
        records = map(json.loads, self.corrections.read_text().splitlines())
        return {
            each["text"]: [(each["text"][span["start"] : span["end"]], span["label"]) for span in each["spans"]]
            for each in records
        }

    def post(self, route, fields, **headers):
        return httpx.post(f"{self.url}review/{route}", json=fields, headers=headers, trust_env=False, timeout=60)


@pytest.fixture
def open_page(browser):
    """Opens tabs, none of which may throw an error or ask another host for anything."""
    context = browser.new_context()
    faults = []

    def opened(desk):
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith(desk.url) or faults.append(request.url))
        page.goto(desk.url)
        expect(page.locator(".row")).to_have_count(20)
        return page

    yield opened
    context.close()
    assert faults == []
