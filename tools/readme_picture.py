"""Writes docs/scan.png: the weakest margins of the bundled robot, beside one of its failures.

It needs Chromium and Pillow, and the folder that `make demo` leaves.
"""

import shutil
import sys
from io import BytesIO
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import situated

ROOT = Path(__file__).parents[1]
HEIGHT = 470

if __name__ == "__main__":
    report = situated.report(sys.argv[1] if sys.argv[1:] else ROOT / "runs/demo/scan")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": 640, "height": 900})
        page.goto(report.absolute().as_uri())
        page.add_style_tag(content="button { display: none }")
        page.locator("#the-margins tr", has_text="slope").first.get_by_role("link").click()
        page.wait_for_timeout(1000)
        parts = [page.locator(place).first.screenshot() for place in ("#the-margins figure", "#viewer figure")]
    margins, failure = (Image.open(BytesIO(part)) for part in parts)
    picture = Image.new("RGB", (margins.width + failure.width + 60, HEIGHT + 20), "white")
    picture.paste(margins.crop((0, 0, margins.width, HEIGHT)), (10, 10))
    picture.paste(failure.crop((0, 0, failure.width, HEIGHT)), (margins.width + 50, 10))
    picture.quantize(128, dither=Image.Dither.NONE).save(ROOT / "docs" / "scan.png", optimize=True)
