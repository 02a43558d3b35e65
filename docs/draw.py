"""Draws docs/pictures by running each command of the manual that plots one of them: python docs/draw.py"""

import re
import shlex
from contextlib import chdir
from pathlib import Path

from PIL import Image

from kernelcli.cli.app import run

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "docs/pictures"
PAGES = (ROOT / "README.md", ROOT / "docs/tutorial.md")
# These limits keep the files small.
MOST_PIXELS = (1400, 900)
COLOURS = 128


def commands():
    """Return the arguments, without `--plot`, of the command that draws each picture, by the picture's name."""
    text = "\n".join(page.read_text(encoding="utf-8") for page in PAGES).replace("\\\n", " ")
    plotted = {name: line for line, name in re.findall(r"kernelcli ([^`\n]*) --plot (\w+\.png)", text)}
    return {name: shlex.split(plotted[name]) for name in re.findall(r"pictures/(\w+\.png)\)", text)}


def draw(arguments, path):
    if run([*arguments, "--plot", str(path)]):
        raise SystemExit(f"could not draw {path.name}")
    picture = Image.open(path).convert("RGB")
    picture.thumbnail(MOST_PIXELS, Image.Resampling.LANCZOS)
    picture.quantize(COLOURS, Image.Quantize.MAXCOVERAGE, kmeans=1).save(path, optimize=True)


if __name__ == "__main__":
    with chdir(ROOT):
        for name, arguments in commands().items():
            draw(arguments, FOLDER / name)
