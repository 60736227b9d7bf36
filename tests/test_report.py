import base64
import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from factory.report.looks import FREQUENCIES, QUANTILES
from factory.report.page import look_charts
from factory.scenes import write_scenes
from factory.storage import locate
from tests.releases import snapshot

HOSTILE = "<script>"


@pytest.fixture(scope="module")
def phone():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs `chromium` on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        closed = ["--disable-quic", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]
        browser = driver.chromium.launch(executable_path=chromium, args=closed)
        yield browser.new_page(viewport={"width": 360, "height": 740}, offline=True)
        browser.close()


def photographs(page):
    found = re.findall(r"data:image/jpeg;base64,([^\"]+)", Path(page).read_text())
    return [cv2.imdecode(np.frombuffer(base64.b64decode(text), np.uint8), 0) for text in found]


def test_the_report_works_on_a_phone_and_shows_real_frames_only_in_private(run, scenes, phone, tmp_path):
    write_scenes(locate(tmp_path / "thermal"), 4, seed=1, thermal=True, size=(96, 72))
    keys = (
        f"target.path={tmp_path}/thermal/images",
        "translator.steps=3",
        "compute.workers=1",
        "styles.sample=5",
    )
    (scenes / "classes.txt").write_text(f"background\ncar\n{HOSTILE}\n")
    run(*keys)
    for folder in ("images", "masks"):
        (scenes / folder / "0000.png").rename(scenes / folder / f"{HOSTILE}.png")
    (scenes / f"images/{HOSTILE} alone.png").touch()
    report = Path(run(*keys, "source.allow_shrink=true")["release"], "report.html")

    trouble = []
    phone.on("pageerror", lambda error: trouble.append(error))
    phone.on("console", lambda message: trouble.append(message.text))
    phone.on("request", lambda request: request.url.startswith(("file:", "data:")) or trouble.append(request))
    phone.goto(report.as_uri())
    text = phone.inner_text("body")
    for words in (
        f"{HOSTILE} alone.png",
        "t-SNE",
        "power spectrum",
        "tone",
        "source.allow_shrink",
        "added\t1",
    ):
        assert words in text
    assert phone.locator("script").count() == 1 and phone.locator(".key", has_text=HOSTILE).count() > 1
    assert phone.evaluate("document.documentElement.scrollWidth") <= 360
    assert phone.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    first = phone.locator("figure").first
    assert (first.locator(".candidates img").count(), first.locator(".kept").count()) == (5, 4)
    views = [first.locator(".frame").screenshot()]
    for action in (lambda: first.locator("input").fill("100"), lambda: phone.uncheck("#labels")):
        action()
        views.append(first.locator(".frame").screenshot())
    assert len(set(views)) == 3 and not trouble

    real = np.asarray(Image.open(tmp_path / "thermal/images/0000.png"), int)
    for page, is_shown in ((report, False), (tmp_path / "out.work/report.html", True)):
        assert (
            any(p.shape == real.shape and np.abs(p - real).mean() < 4 for p in photographs(page)) == is_shown
        )


def test_the_t_sne_parts_frames_by_their_gray_levels_however_widely_their_spectra_vary():
    rng = np.random.default_rng(0)
    groups = {
        name: np.c_[
            rng.normal(0, 10, (20, len(FREQUENCIES))), rng.normal(level, 0.01, (20, QUANTILES))
        ].tolist()
        for name, level in (("dark", 0), ("bright", 0.2))
    }
    places = np.concatenate(list(look_charts(groups)[1].series.values()))
    nearest = np.linalg.norm(places[:, None] - places, axis=2).argsort(1)[:, 1]
    assert np.mean((nearest < 20) == (np.arange(40) < 20)) > 0.9


def test_a_preview_starts_no_ray_and_touches_no_release(factory, scenes, tmp_path):
    write_scenes(locate(scenes), 14, size=(96, 72))
    before = snapshot(tmp_path)
    result = factory("preview", "rgb_to_thermal", f"source.path={scenes}", f"output.path={tmp_path}/out")
    assert result["images"] == 12 and "Ray" not in result["said"]
    assert snapshot(tmp_path).keys() - before.keys() == {Path(result["page"]), Path(result["picture"])}
    assert len(photographs(result["page"])) == 12 * 22
