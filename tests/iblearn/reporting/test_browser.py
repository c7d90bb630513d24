"""The report as a browser shows it."""

import io
import shutil

import matplotlib.image
import pytest
from playwright.sync_api import sync_playwright

SCRIPT = "<script>alert(1)</script>"
FORMULA = r"$\frac$ & 価"
LABELS = ["_hidden", '"><img src=//a onerror=alert(2)>', "</svg>\u202e\x1b"]
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture
def tab():
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        yield browser.new_page()
        browser.close()


def test_the_charts_are_drawn_offline_and_users_text_stays_text(tab, ibl, plane, tmp_path):
    file = plane("a.csv", lambda x, y: LABELS[int(3 * x)], [SCRIPT, FORMULA, "<b>" + "w" * 200])
    (tmp_path / "study.toml").write_text(
        f"""trials = 2
        learners = ["ib2", "ib4"]
        sweep = [{{ class_noise = [0, 0.2] }}, {{ train_size = [20, 60] }}]
        [[datasets]]
        path = "{file}"
        name = "<i>{"n" * 50}"
        target = "<b>{"w" * 200}"
        published.ib2 = {{ accuracy = 90, name = "<u>theirs" }}"""
    )
    ibl("run", "study.toml", "--direct")
    ibl("report")
    events = []
    for kind in ("console", "pageerror", "dialog"):
        tab.on(kind, lambda event: events.append(event))
    tab.on("request", lambda request: events.append(request.url))
    address = (tmp_path / "report.html").as_uri()
    tab.goto(address)

    assert [event for event in events if not str(event).startswith("data:")] == [address]
    assert tab.locator("script, img, b, i, u").count() == 0
    in_charts = tab.locator("svg text").all_text_contents()
    assert {SCRIPT, FORMULA} <= set(in_charts)
    spelled = {*LABELS[:2], r"</svg>\u202e\x1b"}
    assert spelled <= {text[2:] for text in tab.locator(".legend li").all_text_contents()}
    assert spelled | {SCRIPT, "ib2 (<u>theirs)"} <= set(tab.locator("td").all_text_contents())

    # Summary 2, two curves 4, two pairs of maps 4, weights 1.
    charts = tab.locator("figure svg")
    assert charts.count() == 11
    for width in (1200, 340):
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        assert all(260 < chart.bounding_box()["width"] < width for chart in charts.all())
    assert all(_share_in_colour(chart.screenshot()) > 0.002 for chart in charts.all())


def _share_in_colour(png):
    pixels = matplotlib.image.imread(io.BytesIO(png))[..., :3]
    return (pixels.max(axis=2) - pixels.min(axis=2) > 0.3).mean()
