"""The example configs and the commands in the docs."""

import re
import runpy
from pathlib import Path

import pytest
from object_oracles import need_rdkit

from kernelcli.cli.app import COMMANDS

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
@pytest.mark.parametrize("config", sorted((ROOT / "configs").glob("*.yaml")), ids=lambda path: path.name)
def test_each_config_runs_the_command_in_its_heading(cli, config):
    commands = re.findall(r"^#\s+kernelcli (.*)$", config.read_text(), re.MULTILINE)
    assert commands
    if "morgan" in config.read_text():
        need_rdkit()
    for command in commands:
        assert cli.ok(command.replace("configs/", f"{ROOT}/configs/"))


@pytest.mark.parametrize(
    "page",
    [
        "docs/tutorial.md",
        "README.md",
        "docs/objects.md",
        "docs/defaults.md",
        *(
            pytest.param(f"docs/{name}.md", marks=pytest.mark.slow)
            for name in ("comparing", "decisions", "learning")
        ),
    ],
)
def test_console_examples_print_what_the_page_shows(cli, page):
    """Every shown line must appear, but for `...` and lines with a time in them."""
    for folder in ("configs", "data"):
        Path(folder).symlink_to(ROOT / folder)
    blocks = re.findall(r"```console\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    runs = [
        part.splitlines() for block in blocks for part in block.replace("\\\n", " ").split("$ kernelcli ")[1:]
    ]
    assert runs
    for command, *shown in runs:
        ran = cli(command)
        printed = " ".join((ran.err + ran.out).split())
        for line in shown:
            if line.strip() != "..." and not re.search(r"\d m?s\b", line):
                assert " ".join(line.split()) in printed, f"{command}\n{ran.err}{ran.out}"


def test_the_reference_is_up_to_date():
    generator = runpy.run_path(str(ROOT / "docs/generate.py"))
    assert generator["PAGE"].read_text() == generator["page"](), "run python docs/generate.py"


def test_links_between_pages_lead_somewhere():
    pages = [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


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
