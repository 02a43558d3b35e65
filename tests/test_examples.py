"""The example configs and the commands in the docs."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("config", sorted((ROOT / "configs").glob("*.yaml")), ids=lambda path: path.name)
def test_each_config_runs_the_command_in_its_heading(cli, config):
    commands = re.findall(r"^#\s+kernelcli (.*)$", config.read_text(), re.MULTILINE)
    assert commands
    for command in commands:
        assert cli.ok(command.replace("configs/", f"{ROOT}/configs/"))


@pytest.mark.parametrize("page", ["docs/tutorial.md", "README.md"])
def test_console_examples_print_what_the_page_shows(cli, page):
    """Every shown line must appear, but for `...` and lines with a time in them."""
    for folder in ("configs", "data"):
        Path(folder).symlink_to(ROOT / folder)
    blocks = re.findall(r"```console\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    sessions = [
        part.splitlines() for block in blocks for part in block.replace("\\\n", " ").split("$ kernelcli ")[1:]
    ]
    assert sessions
    for command, *shown in sessions:
        ran = cli(command)
        printed = " ".join((ran.err + ran.out).split())
        for line in shown:
            if line.strip() != "..." and not re.search(r"\d m?s\b", line):
                assert " ".join(line.split()) in printed, f"{command}\n{ran.err}{ran.out}"
