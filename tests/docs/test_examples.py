"""The manual's Python examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

from tests.support.streams import running

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
QUICK_START = ROOT / "docs" / "quick-start.md"


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p) and p != QUICK_START], ids=lambda p: p.name)
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for example in examples(page):
        exec(example, namespace)
    assert len(namespace) > 1


def test_the_quick_starts_producer_and_subscriber_work_with_the_service(broker, capsys):
    topic = broker.create_topic(3)
    namespace = {}
    with running(broker, topic):
        for example in examples(QUICK_START):
            exec(example.replace("localhost:9092", broker.bootstrap).replace('"sensors', f'"{topic}'), namespace)
    printed = capsys.readouterr().out.splitlines()
    assert "\n".join(printed[-2:]) in QUICK_START.read_text(encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], anchor
