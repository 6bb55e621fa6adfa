"""A heat map of 50,000 rows, used in a real browser."""

import html
import json
import re
import shutil
import subprocess
import tracemalloc

import pytest

from fewword.report.pages import ROWS_A_PAGE, heat_map

MARKUP = '</script></tr><!-- <img src=x onerror="document.title=1"> & more'
USE = """<script>
const seen = [];
const look = () => seen.push([element("status").textContent, element("rows").rows.length,
    element("rows").rows[0].cells[0].textContent, element("rows").rows[0].cells[2].textContent]);
const set = (id, value) => { element(id).value = value; element(id).dispatchEvent(new Event("input")); look(); };
look();
element("next").click(); look();
set("order", "0");
element("marked").click(); look();
set("find", "> & MORE");
document.body.innerHTML = "<pre></pre>";
document.body.firstChild.textContent = JSON.stringify(seen);
</script>"""


def made_up_rows(count):
    for number in range(1, count + 1):
        part = {"before": "It ", "text": "maybe", "label": "hedge", "score": 0.4, "marked": number % 100 == 0}
        yield {"scores": {"hedge": number / count}, "parts": [part], "rest": MARKUP if number == 700 else " rains."}


def page_of(count):
    return heat_map("a.csv", made_up_rows(count), {"hedge": "#f5a623"})


def test_memory_does_not_grow_with_the_rows():
    peaks = []
    for count in (1_000, 5_000):
        tracemalloc.start()
        assert sum(part.count("</tr>") for part in page_of(count)) > count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_a_person_pages_sorts_filters_and_searches(tmp_path):
    page = tmp_path / "a.html"
    page.write_text("".join(page_of(50_000)) + USE, encoding="utf-8")
    command = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command += ["--no-first-run", "--disable-background-networking", f"--user-data-dir={tmp_path / 'profile'}"]
    done = subprocess.run([*command, "--dump-dom", page.as_uri()], capture_output=True, text=True, timeout=120)
    seen = json.loads(html.unescape(re.search("<pre>(.*)</pre>", done.stdout)[1]))
    assert seen == [
        ["Page 1 of 100: 50000 of 50000 rows", ROWS_A_PAGE, "1", "It maybe rains."],
        ["Page 2 of 100: 50000 of 50000 rows", ROWS_A_PAGE, "501", "It maybe rains."],
        ["Page 1 of 100: 50000 of 50000 rows", ROWS_A_PAGE, "50000", "It maybe rains."],
        ["Page 1 of 1: 500 of 50000 rows", 500, "50000", "It maybe rains."],
        ["Page 1 of 1: 1 of 50000 rows", 1, "700", f"It maybe{MARKUP}"],
    ]
