"""The dashboard in real Chromium, fed from real Kafka."""

import json
import time
from pathlib import Path

from playwright.sync_api import expect

from eigenstream_service.demo.sample import FAULT_RECORDS, FAULTY, HEALTHY_RECORDS, TRUNCATED_EVERY, Fleet
from eigenstream_service.feed import feed
from tests.support.results import HISTOGRAM, drift, episode, importance, pca, series, target
from tests.support.service import Service

WIDE = [f"embedding.{index}" for index in range(4096)]
PAINTED = "c => c.getContext('2d').getImageData(0, 0, c.width, c.height).data.some(Boolean)"
# Charts are canvases, so their labels are noted as they are drawn.
NOTE_LABELS = """
const fillText = CanvasRenderingContext2D.prototype.fillText;
CanvasRenderingContext2D.prototype.fillText = function (text, ...place) {
  (this.canvas.labels ??= new Set()).add(text);
  fillText.call(this, text, ...place);
};
"""


def names(page, panel="#ranking"):
    return page.locator(f"{panel} .name")


def downloaded(page, label):
    page.get_by_text("Download").click()
    with page.expect_download() as download:
        page.get_by_role("link", name=label).click()
    return download.value.suggested_filename, Path(download.value.path()).read_bytes()


def test_the_page_follows_a_running_service_from_an_empty_topic_through_an_episode(broker, page):
    topic, fleet = broker.create_topic(), Fleet()

    def send(count):
        broker.send(topic, [fleet.message(time.time()) for _ in range(count)])
        expect(page.locator("#records .figure")).to_have_text(f"{fleet.sent - fleet.sent // TRUNCATED_EVERY:,}")

    flags = "--by=machine", "--publish-interval=100ms", "--snapshot-interval=100ms"
    with Service(broker.bootstrap, topic, *flags) as service:
        page.goto(service.wait_until_ready().url)
        expect(page.locator("#notices")).to_contain_text("The input topic is empty")
        send(3)
        expect(page.locator("#notices")).to_contain_text("Warming up")

        send(HEALTHY_RECORDS - 3)
        expect(names(page).first).to_have_text("motor_power_w")
        expect(page.locator("#ignored")).to_contain_text("-999 means no reading")
        expect(page.locator("#copies")).to_contain_text("is a copy of coolant")
        expect(page.locator("#dead-letters dl")).to_have_text(f"not json{HEALTHY_RECORDS // TRUNCATED_EVERY}")
        expect(page.locator("#series li")).to_have_count(6)
        expect(page.locator("#drift-tile")).to_contain_text("Steady")
        expect(page.locator("#notices")).to_be_empty()
        assert page.locator("#history-chart canvas").evaluate(PAINTED)

        send(FAULT_RECORDS)
        expect(page.get_by_role("alert")).to_contain_text(f"Drift alarm in {FAULTY} since")
        expect(names(page, "#series").first).to_have_text(FAULTY)
        send(2 * FAULT_RECORDS)
        expect(page.locator("#episodes .tag")).to_have_text(["recovered"])
        page.locator("#episodes button").click()
        expect(page.locator(".change").first).to_contain_text("vibration")
        expect(page.locator(".change table").first).to_be_visible()
        page.keyboard.press("Escape")

        name, content = downloaded(page, "Importance JSON")
        assert name == f"{topic}.importance.json"
        assert json.loads(content) == json.loads(broker.read(f"{topic}.importance")[-1].value)

        assert service.stop() == 0
        expect(page.locator("#notices")).to_contain_text("Disconnected from the service")
        expect(names(page).first).to_be_visible()


def test_an_old_result_is_idle_until_records_wait_and_then_stale(site, page, monkeypatch):
    monkeypatch.setattr(feed, "_OVERDUE_SECONDS", (1, 1))
    site.broker.send(site.name, ["{}"] * 10)
    site.publish(importance(records=10))
    page.goto(site.url)
    expect(page.locator("#state")).to_have_text("Idle")
    expect(page.locator("#notices")).to_be_empty()
    site.broker.send(site.name, ["{}"] * 5)
    expect(page.locator("#notices")).to_contain_text("5 more messages are waiting")
    site.publish(importance(records=15, second=1, status="no_structure"))
    expect(page.locator("#notices h2")).to_have_text(["No structure"])
    expect(page.locator("#notices")).to_contain_text("--scaling center")


def test_an_episode_has_its_start_while_it_is_open_and_its_end_afterwards(site, page):
    scores = {0: 0.25, 10: 6, 20: 0.5}
    site.publish(
        importance(), episode(started=5), *(pca(second=at, drift=drift(score)) for at, score in scores.items())
    )
    page.goto(site.url)
    expect(page.get_by_role("alert")).to_contain_text("00:00:05")
    page.locator("#drift-chart .u-over").hover()
    expect(page.locator("#drift-caption")).to_contain_text("00:00:10: score 6.00, during 1 episode")

    site.publish(episode(started=5, ended=17, features=["b", "a"]))
    expect(page.get_by_role("alert", include_hidden=True)).to_be_empty()
    page.locator("#episodes button").click()
    page.reload()
    expect(page.locator("#details dl")).to_contain_text("00:00:17")
    expect(page.locator(".change h3")).to_have_text(["b level", "a level"])
    expect(page.locator(".change tbody").first.locator("tr").last).to_have_text("no value0%20%")
    page.go_back()
    expect(page.locator("#details")).to_be_hidden()


def test_4096_features_are_searched_paged_and_charted_by_keyboard(site, page):
    site.publish(importance(WIDE), pca(WIDE))
    page.goto(site.url)
    expect(page.locator("#page")).to_contain_text("of 4,096")
    assert page.locator("*").count() < 1500
    loadings, leaders = names(page, "#loadings").all_inner_texts(), names(page, "#legend").all_inner_texts()

    page.get_by_role("button", name="Next").press("Enter")
    expect(names(page).first).to_have_text("embedding.4080")
    page.keyboard.press("/")
    page.keyboard.type("EMB .12")
    expect(page.locator("#page")).to_contain_text("of 111")
    expect(names(page, "#loadings")).to_have_text(loadings)
    for key in ("ArrowDown", "ArrowDown", "Space"):
        page.keyboard.press(key)
    expect(names(page, "#legend")).to_have_text(["embedding.1298"])

    site.publish(importance(WIDE[::-1], records=2000, second=1))
    expect(names(page).first).to_have_text("embedding.12")
    expect(page.locator(":focus .name")).to_have_text("embedding.1298")

    page.reload()
    expect(page.locator("#search")).to_have_value("EMB .12")
    expect(names(page, "#legend")).to_have_text(["embedding.1298"])
    page.get_by_role("button", name="Clear").click()
    expect(names(page, "#legend")).to_have_text(WIDE[:5] + leaders[:3])


def test_a_paused_page_keeps_its_result_for_clicks_and_downloads(site, page):
    site.publish(importance(WIDE[:9]), pca(WIDE[:9]), series("pump"))
    page.clock.install()
    page.goto(site.url)
    expect(page.locator("#records .figure")).to_have_text("1,000")
    table = downloaded(page, "PCA CSV")
    page.get_by_role("button", name="Pause").click()
    expect(page.locator("#state")).to_have_text("Paused")
    requests = []
    page.on("request", requests.append)
    site.publish(importance(records=2000, second=1), pca(records=2000, second=1), series("pump", ["other"]))
    page.clock.run_for(60_000)

    page.locator("#ranking .row").last.click()
    expect(names(page, "#legend")).to_have_text(["embedding.0"])
    assert json.loads(downloaded(page, "Importance JSON")[1])["records"] == 1000
    assert downloaded(page, "PCA CSV") == table
    page.locator("#series button").click()
    expect(names(page, "#details-content")).to_have_text(["c", "b", "a"])
    page.keyboard.press("Escape")
    assert [request.url for request in requests if "/view" in request.url or "/results/" in request.url] == []
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#records .figure")).to_have_text("2,000")


def test_records_with_no_numbers_are_not_called_live_and_no_missing_topic_is_named(open_site, page):
    site = open_site(dead_letter="off")
    ignored = {f"note_{index}": "text" for index in range(100)}
    fields = {"status": "warming_up", "dead_letters": {"no_numbers": 9}, "ignored": ignored, "ignored_count": 130}
    site.publish(importance([], records=0, **fields), pca([], records=0))
    page.goto(site.url)
    expect(page.locator("#state")).to_have_text("No usable records")
    expect(page.locator("#notices")).not_to_contain_text("send more")
    expect(page.locator("#dead-letters p")).to_have_text("Counted, but not kept")
    expect(page.locator("#ignored")).to_contain_text("and 30 more")


def test_on_a_phone_one_result_has_a_time_axis_and_a_tap_reads_it(site, page):
    site.publish(importance(second=30))
    page.set_viewport_size({"width": 390, "height": 800})
    page.add_init_script(NOTE_LABELS)
    page.goto(site.url)
    page.locator("#history-chart .u-over").tap()
    expect(page.locator("#history-caption")).to_contain_text("00:00:30")
    expect(page.locator("#legend .value").first).to_be_visible()
    labels = page.locator("#history-chart canvas").evaluate("canvas => [...canvas.labels]")
    assert sum(label.startswith("00:00:") for label in labels) >= 2


def test_10000_series_are_searched_worst_first_and_each_opens_to_its_ranking(site, page):
    fleet = [series(f"pump-{number}", score=number / 10_000) for number in range(10_000)]
    site.publish(importance(), *fleet, series("pump-77", ["y", "z"], score=0), episode(key="pump-5"))
    page.goto(site.url)
    expect(page.locator("#series-page")).to_contain_text("of 10,000")
    assert names(page, "#series").all_inner_texts()[:2] == ["pump-5", "pump-9999"]
    assert page.locator("*").count() < 1500
    page.get_by_label("Search series").fill("pump-77")
    expect(page.locator("#series-page")).to_contain_text("of 111")
    page.goto(f"{site.url}/#series=pump-77")
    expect(names(page, "#details-content")).to_have_text(["z", "y"])


def test_names_stay_text_and_whole_and_a_phone_never_scrolls_sideways(site, page):
    markup, joined = (
        '<img src="x" onerror="alert(1)">',
        "\U0001f469\u200d\U0001f527 \u0645\u06cc\u200c\u0631\u0648\u062f",
    )
    features = [*WIDE[:30], "long" * 60, "__proto__", joined, "\u202eevil", markup]
    fields = {"ignored": {markup: markup, "x" * 200: "text"}, "warnings": [f"{markup}\u202e", "y" * 200]}
    site.publish(
        importance(features, target=target(features[::-1], name=markup), **fields),
        pca(features, drift=drift(histograms={markup: HISTOGRAM})),
        episode(key=markup, features=features[:-5:-1]),
        series(markup, features),
    )
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(site.url)
    expect(names(page).nth(1)).to_have_text(r"\u{202e}evil")
    expect(names(page).nth(2)).to_have_text(joined)
    expect(page.locator("#warnings")).to_contain_text(r"\u{202e}")
    for panel in ("alarm", "ranking", "legend", "selected", "drifting", "series", "episodes", "ignored", "warnings"):
        expect(page.locator(f"#{panel}")).to_contain_text(markup)
    assert page.locator("main img").count() == 0
    assert names(page).nth(4).evaluate("name => name.getBoundingClientRect().height") > 40

    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.locator("body").evaluate("body => getComputedStyle(body).backgroundColor"))
        assert page.locator("html").evaluate("html => html.scrollWidth") == 340
    assert len(backgrounds) == 2
