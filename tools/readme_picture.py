"""Writes docs/report.png: the top of a real report, beside its episode viewer. It needs Chromium and Pillow."""

import shutil
from io import BytesIO
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import situated

ROOT = Path(__file__).parents[1]
WIDTH = 940

if __name__ == "__main__":
    result = situated.run(ROOT / "examples" / "late-sensor.toml")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": WIDTH, "height": 900})
        page.goto(situated.report(result, result.folder / "picture.html").as_uri())
        page.select_option("#viewer [name=arm]", label="sensor.delay.steps=2")
        page.wait_for_timeout(1000)
        whole = Image.open(BytesIO(page.screenshot(full_page=True)))
        top, height = page.evaluate(
            "() => ['offsetTop', 'offsetHeight'].map(key => document.getElementById('episodes')[key])"
        )
        first = page.evaluate(
            "() => document.querySelector('#outcomes figure').getBoundingClientRect().bottom + scrollY"
        )
    picture = Image.new("RGB", (2 * WIDTH - 90, int(first) + 10), "white")
    picture.paste(whole.crop((0, 0, WIDTH, picture.height)))
    picture.paste(whole.crop((0, top + 4, WIDTH, top + height)), (WIDTH - 90, (picture.height - height) // 2))
    picture.quantize(128, dither=Image.Dither.NONE).save(ROOT / "docs" / "report.png", optimize=True)
