"""Puts a page together from its parts."""

import re
from base64 import b64encode
from collections.abc import Mapping
from hashlib import sha256
from html import escape
from importlib.resources import files

from kernelcli import __version__
from kernelcli.output.page.markup import screen_html
from kernelcli.output.screens.terminal import Lines
from kernelcli.output.text import safe

# The policy lets the browser run our one script, and fetch nothing, whatever else the page may hold.
_TEMPLATE = """\
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{script_hash}'">
<title>kernelcli {command}</title>
<link rel="icon" href="data:,">
<style>{style}</style>
</head>
<body>
<h1>kernelcli {command}</h1>
<pre>{call}</pre>
{warnings}
{player}
<div class="screen">{screen}</div>
{figure}
<footer>Made by kernelcli {version}.</footer>
{script}
</body>
</html>
"""


def page_html(
    command: str,
    call: str,
    warnings: list[str],
    screen: Lines,
    *,
    player: str,
    figure: str,
    hidden: Mapping[str, str],
) -> str:
    """Return the page of a result. `player` and `figure` are HTML.

    `hidden` maps each path that the warnings and the screen must not show to the text that replaces it.
    """
    style, script = (
        files(__package__).joinpath(name).read_text("utf-8") for name in ("page.css", "sliders.js")
    )
    items = _replaced("".join(f"<li>{escape(safe(message))}</li>" for message in warnings), hidden)
    return _TEMPLATE.format(
        command=command,
        version=__version__,
        style=style,
        script=f"<script>{script}</script>" if player else "",
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        # A line breaks between words, and not after the hyphens of a flag.
        call=" ".join(f"<span>{escape(word)}</span>" for word in safe(call).split(" ")),
        warnings=items and f'<section class="warnings"><h2>Warnings</h2><ul>{items}</ul></section>',
        player=player,
        screen=_replaced(screen_html(screen), hidden),
        figure=figure,
    )


def _replaced(html: str, paths: Mapping[str, str]) -> str:
    """Replace each path in the text of `html`, but not in a closing tag or at the end of a longer path."""
    for path in sorted(paths, key=len, reverse=True):
        pattern = rf"(?<![\w<./]){re.escape(escape(safe(path)))}"
        html = escape(safe(paths[path])).join(re.split(pattern, html))
    return html
