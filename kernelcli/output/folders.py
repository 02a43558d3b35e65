"""Leaves the folders out of absolute paths, for output that is shared with other people."""

import re
from pathlib import PureWindowsPath

OMITTED = "…"
_ROOT = r"(?:/|\\\\|[A-Za-z]:[\\/])"
# The folders of a path inside a setting, as in `dataset=/data/a.csv,/data/b.csv` or `{train: /data/a.csv}`.
_INNER_FOLDERS = re.compile(
    rf"""((?:[=,\[]|: )\s*["']?){_ROOT}(?:(?!,\s*["']?{_ROOT}|: ).)*[\\/](?=[^\\/])"""
)


def without_folders(text: str) -> str:
    """Return an absolute path, or a setting that holds some, with only the names of its files."""
    if re.match(_ROOT, text):
        return f"{OMITTED}/{PureWindowsPath(text).name}"  # This class knows both kinds of slash.
    return _INNER_FOLDERS.sub(rf"\1{OMITTED}/", text)
