"""Draws the README's picture: the top of the report of a new demo, or of the run folder given. It needs Chromium."""

import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

import safeaug

BUDGET = "150s"  # Enough for every op to get a verdict on one core.
WIDTH, HEIGHT = 1040, 580
BROWSER = (
    "chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --no-sandbox --hide-scrollbars --force-device-scale-factor=1.5"
)

with tempfile.TemporaryDirectory() as scratch:
    run = Path(sys.argv[1]) if sys.argv[1:] else safeaug.demo(out=Path(scratch, "run"), budget=BUDGET).path
    shot = Path(scratch, "shot.png")
    options = [f"--user-data-dir={scratch}/user", f"--window-size={WIDTH},{HEIGHT}", f"--screenshot={shot}"]
    subprocess.run([*BROWSER.split(), *options, (run / "report.html").resolve().as_uri()], check=True)
    Image.open(shot).convert("RGB").quantize(256).save(Path(__file__).with_suffix(".png"), optimize=True)
