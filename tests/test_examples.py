"""The example configs and the commands in the docs."""

import os
import re
import runpy
import shutil
from pathlib import Path

import pytest
from object_oracles import need_rdkit

from kernelcli.cli.app import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")])


@pytest.mark.slow
@pytest.mark.parametrize("config", sorted((ROOT / "configs").glob("*.yaml")), ids=lambda path: path.name)
def test_each_config_runs_the_command_in_its_heading(cli, config):
    commands = re.findall(r"^#\s+kernelcli (.*)$", config.read_text(encoding="utf-8"), re.MULTILINE)
    assert commands
    if "morgan" in config.read_text(encoding="utf-8"):
        need_rdkit()
    for command in commands:
        assert cli.ok(command.replace("configs/", f"{ROOT}/configs/"))


def pages_with(language, slow):
    """Return a test parameter for each page of the manual that has a code block in this language."""
    return [
        pytest.param(page, id=page.stem, marks=[pytest.mark.slow] if page.stem in slow else [])
        for page in PAGES
        if code_blocks(page, language)
    ]


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def comparable(text):
    """Return the text with single spaces, and with the slashes that the pages have in paths."""
    return " ".join(text.split()).replace(os.sep, "/")


def copy_example_folders():
    for folder in ("configs", "data", "examples"):
        shutil.copytree(ROOT / folder, folder)


@pytest.mark.usefixtures("forget_plugins")
@pytest.mark.parametrize(
    "page",
    pages_with("console", slow=("comparing", "decisions", "kernel-search", "learning", "parallel", "sweeps")),
)
def test_console_examples_print_what_the_page_shows(cli, page, monkeypatch):
    """Every shown line must appear, but for `...` and lines with a time in them."""
    copy_example_folders()
    blocks = code_blocks(page, "console")
    if any("--plot" in block for block in blocks):
        # Figures are built but not rendered, which would take most of the tutorial's time.
        monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    runs = [
        part.splitlines() for block in blocks for part in block.replace("\\\n", " ").split("$ kernelcli ")[1:]
    ]
    assert runs
    for command, *shown in runs:
        ran = cli(command)
        printed = comparable(ran.err + ran.out)
        expected = [line for line in shown if line.strip() != "..." and not re.search(r"\d m?s\b", line)]
        assert expected or ran.code == 0, f"{command}\n{ran.err}"
        for line in expected:
            assert comparable(line) in printed, f"{command}\n{ran.err}{ran.out}"


@pytest.mark.usefixtures("cli", "forget_plugins")
@pytest.mark.parametrize("page", ["estimators", "frames", "plugins"])
def test_python_examples_run(page):
    """tests/api/test_package.py runs those of docs/python.md."""
    blocks = code_blocks(ROOT / f"docs/{page}.md", "python")
    assert blocks
    exec("\n".join(blocks), {"__name__": __name__})


def test_the_reference_is_up_to_date():
    generator = runpy.run_path(str(ROOT / "docs/generate.py"))
    assert generator["PAGE"].read_text(encoding="utf-8") == generator["page"](), "run python docs/generate.py"


def test_a_command_of_the_manual_draws_each_picture():
    pytest.importorskip("PIL")
    script = runpy.run_path(str(ROOT / "docs/draw.py"))
    assert set(script["commands"]()) == {path.name for path in script["FOLDER"].iterdir()}


def anchors(page):
    """Return the anchors that GitHub makes from a page's headings."""
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)$", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_between_pages_lead_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"(docs/{page.name}) |" not in readme] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_every_help_has_an_example(cli, command):
    assert f"Example: kernelcli {command}" in cli.ok(f"{command} --help")


@pytest.mark.slow
def test_completion_works_in_bash(shell):
    done = shell("""
        eval "$(kernelcli --completion bash)"
        complete_line() {
            COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); COMPREPLY=()
            _kernelcli_completion kernelcli; echo "${COMPREPLY[*]}"
        }
        complete_line kernelcli tr; complete_line kernelcli train --ver; complete_line kernelcli gram --format j
    """)
    assert done.stdout.split() == ["train", "--verify", "json"]
