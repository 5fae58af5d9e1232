"""The dashboard in real Chromium."""

import json
from pathlib import Path

from playwright.sync_api import expect

from eigenstream_service.demo.sample import HEALTHY_SECONDS, RECORDS_PER_SECOND, Machine
from eigenstream_service.feed import board
from tests.support.results import importance, pca
from tests.support.service import Service

WIDE = [f"embedding.{index}" for index in range(4096)]
ALARM = {"alarm": True, "score": 4, "features": ["b"], "records": 64}
PAINTED = "c => c.getContext('2d').getImageData(0, 0, c.width, c.height).data.some(Boolean)"


def names(page, panel="#ranking"):
    return page.locator(f"{panel} .name")


def test_the_page_follows_a_running_service_from_an_empty_topic_to_a_drift_alarm(broker, page):
    topic, machine = broker.create_topic(), Machine()

    def send(count):
        broker.send(topic, [machine.message(0) for _ in range(count)])
        expect(page.locator("#records .figure")).to_have_text(f"{machine.sent - machine.sent // 700:,}")

    with Service(broker.bootstrap, topic, "--publish-interval=100ms", "--snapshot-interval=100ms") as service:
        page.goto(service.wait_until_ready().url)
        expect(page.locator("#notices")).to_contain_text("The input topic is empty")
        send(3)
        expect(page.locator("#notices")).to_contain_text("Warming up")

        send(HEALTHY_SECONDS * RECORDS_PER_SECOND - 3)
        expect(names(page).first).to_have_text("motor_power_w")
        expect(names(page, "#loadings").first).to_have_text("motor_power_w")
        expect(page.locator("#ignored")).to_contain_text("machine_id")
        expect(page.locator("#dead-letters dl")).to_have_text("not json5")
        expect(page.locator("#lag .figure")).to_have_text("0")
        expect(page.locator("#notices")).to_be_empty()
        assert page.locator("#history-chart canvas").evaluate(PAINTED)

        for _ in range(3):
            send(300)
        expect(page.locator("#drift-tile")).to_contain_text("Alarm")
        expect(page.locator("#drifting")).to_contain_text("vibration_x_mm_s")

        page.get_by_text("Download").click()
        with page.expect_download() as download:
            page.get_by_role("link", name="Importance JSON").click()
        assert download.value.suggested_filename == f"{topic}.importance.json"
        published = broker.read(f"{topic}.importance")[-1].value
        assert json.loads(Path(download.value.path()).read_bytes()) == json.loads(published)

        assert service.stop() == 0
        expect(page.locator("#notices")).to_contain_text("Disconnected from the service")
        expect(names(page).first).to_be_visible()


def test_an_old_result_is_idle_until_records_wait_and_then_stale(site, page, monkeypatch):
    monkeypatch.setattr(board, "_PATIENCE_SECONDS", (1, 1))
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


def test_4096_features_are_searched_paged_and_charted_by_keyboard(site, page):
    site.publish(importance(WIDE), pca(WIDE))
    page.goto(site.url)
    expect(page.locator("#range")).to_contain_text("of 4,096")
    assert page.locator("*").count() < 1500

    page.locator("#next").press("Enter")
    expect(names(page).first).to_have_text("embedding.4080")
    page.keyboard.press("/")
    page.keyboard.type(".123")
    expect(page.locator("#range")).to_contain_text("of 11")
    expect(names(page, "#loadings")).to_have_count(11)
    for key in ("ArrowDown", "ArrowDown", "Space"):
        page.keyboard.press(key)
    expect(names(page, "#legend")).to_have_text(["embedding.1238"])

    site.publish(importance(WIDE[::-1], records=2000, second=1))
    expect(names(page).first).to_have_text("embedding.123")
    expect(page.locator(":focus .name")).to_have_text("embedding.1238")


def test_names_stay_text_and_a_phone_never_scrolls_sideways_in_light_or_dark(site, page):
    markup = '<img src="x" onerror="alert(1)">'
    features = [*WIDE[:30], "long" * 60, "__proto__", "\u202eevil", markup]
    result = importance(features, ignored={markup: markup, "x" * 200: "text"}, warnings=[markup, "y" * 200])
    site.publish(result, pca(features, drift=ALARM | {"features": features[-4:]}))
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(site.url)
    expect(names(page).nth(1)).to_have_text(r"\u{202e}evil")
    for panel in ("#ranking", "#legend", "#selected", "#drifting", "#ignored", "#warnings"):
        expect(page.locator(panel)).to_contain_text(markup)
    assert page.locator("main img").count() == 0

    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.locator("body").evaluate("body => getComputedStyle(body).backgroundColor"))
        assert page.locator("html").evaluate("html => html.scrollWidth") == 340
    assert len(backgrounds) == 2


def test_a_paused_page_stands_still_until_it_is_resumed(site, page):
    site.publish(importance())
    page.clock.install()
    page.goto(site.url)
    page.get_by_role("button", name="Pause").click()
    expect(page.locator("#state")).to_have_text("Paused")
    requests = []
    page.on("request", requests.append)
    site.publish(importance(records=2000, second=1))
    page.clock.run_for(60_000)
    assert requests == []
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#records .figure")).to_have_text("2,000")
