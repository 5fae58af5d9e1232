"""The page that `analyze --html` saves, opened from a file with the network off."""

import json
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from eigenstream_service.web import standalone
from tests.support.results import HISTOGRAM, drift, episode, importance, pca, series, target

pytestmark = pytest.mark.slow

TRACE = [(0, 499, 0.25), (500, 799, 6), (800, 999, 0.5)]
# Each cell's text colour and background, as sRGB from 0 to 255.
COLOURS = """cells => cells.map((cell) => {
  const context = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  return ["color", "backgroundColor"].map((property) => {
    context.fillStyle = getComputedStyle(cell)[property];
    context.fillRect(0, 0, 1, 1);
    return [...context.getImageData(0, 0, 1, 1).data].slice(0, 3);
  });
})"""


@pytest.fixture
def open_saved(page, tmp_path):
    def open_saved(*arguments, fragment="", **options):
        file = tmp_path / "report.html"
        file.write_text(standalone.page(*arguments, **options), "utf-8")
        page.context.set_offline(True)
        page.goto(file.as_uri() + fragment)

    return open_saved


def test_a_file_with_no_times_is_told_by_row_and_its_name_stays_text(open_saved, page):
    name = "</script><b>plant.csv"
    keyed = {"drift": {"first": episode(started=500, ended=799, key="x")}, "keys": {"x": series("x")}}
    open_saved(name, importance(target=target()), pca(drift=drift()), keyed, TRACE, timed=False)
    expect(page.locator("#topic")).to_have_text(name)
    expect(page.locator("#episodes")).to_contain_text("row 501 to row 800")
    page.locator("#drift-chart .u-over").hover()
    expect(page.locator("#drift-caption")).to_have_text("At row 500: score 0.25")
    expect(page.get_by_role("button", name="Pause")).to_be_hidden()

    expect(page.locator("#verdict")).to_have_text("These 2 of 3 predict price with R² 0.80")
    page.get_by_role("button", name="Moves together").click()
    page.reload()
    expect(page.locator("#ranking .name")).to_have_text(["c", "b", "a"])

    page.get_by_text("Download").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="PCA JSON").click()
    assert json.loads(Path(download.value.path()).read_bytes())["components"] == pca().components


def test_a_link_opens_all_that_is_known_of_a_feature(open_saved, page):
    result = importance(
        missing_ratio=[0, 0.125, 0],
        markers={"b": {"value": -999, "count": 12}},
        roles={"b": {"role": "counter", "reason": "it only rises"}},
        redundant={"b": {"of": ["c"], "r2": 0.998}},
    )
    snapshot = pca(drift=drift(scores={"b": 2.5}, histograms={"b": HISTOGRAM}))
    open_saved("x.csv", result, snapshot, {}, [], fragment="#feature=b")
    for fact in ("it only rises counter", "12.5%", "-999 means no reading, 12 times", "a copy of c", "2.50", "over 2"):
        expect(page.locator("#details")).to_contain_text(fact)


def test_every_loading_can_be_read_in_light_and_dark_and_noise_is_marked(open_saved, page):
    features = [f"f{index}" for index in range(24)]
    axes = [np.linspace(-1, 1, 24).tolist()] * 10
    page.set_viewport_size({"width": 390, "height": 800})
    open_saved("x.csv", importance(features), pca(features, components=axes, n_significant=2), {}, [])
    expect(page.locator("#variance .noise")).to_have_count(8)
    expect(page.locator("#loadings small")).to_have_count(8)
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        channels = np.array(page.locator("#loadings td").evaluate_all(COLOURS)) / 255
        linear = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
        luminance = linear @ [0.2126, 0.7152, 0.0722] + 0.05
        assert (luminance.max(axis=1) / luminance.min(axis=1)).min() >= 4.5
