"""Tab completion, by today's scripts and by those that the first release printed, which users have saved."""

import shlex
import shutil
from pathlib import Path

import pytest

RELEASE_SCRIPTS = Path(__file__).with_name("release_scripts")

# Each loads the file `script` and prints the candidates for $LINE. Stubs stand in for the line editor.
DRIVERS = {
    "bash": """
        source ./script
        compopt() { echo data.csv; }
        read -ra COMP_WORDS <<< "${LINE}_"; COMP_WORDS[-1]=${COMP_WORDS[-1]%_}
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _kernelcli_completion kernelcli; printf '%s\\n' "${COMPREPLY[@]}"
    """,
    "zsh": """
        compdef() { :; }
        _path_files() { echo data.csv; }
        _describe() { print -l -- ${${(P)3}%%:*}; }
        compadd() { print -l -- ${(P)5}; }
        source ./script
        words=("${(@s: :)LINE}"); CURRENT=$#words
        _kernelcli_completion
    """,
    "fish": "source ./script; complete --do-complete $LINE | cut -f 1",
}


@pytest.mark.slow
@pytest.mark.parametrize("saved", [False, True], ids=["printed", "saved"])
@pytest.mark.parametrize("name", DRIVERS)
def test_scripts_complete_in_their_shells(cli, shell, name, saved):
    if not shutil.which(name):
        pytest.skip(f"needs {name}")
    script = (RELEASE_SCRIPTS / f"kernelcli.{name}").read_text() if saved else cli.ok(f"--completion {name}")
    Path("script").write_text(script)
    Path("data.csv").touch()
    expected = {
        "tr": "train",
        "train --ver": "--verify",
        "gram --format j": "json",
        "gram --test da": "data.csv",
    }
    for line, candidate in expected.items():
        done = shell(f"HOME=$PWD/.home LINE='kernelcli {line}' {name} -c {shlex.quote(DRIVERS[name])}")
        assert (done.stdout.split(), done.stderr) == ([candidate], "")


@pytest.fixture
def ask(cli, monkeypatch):
    def request(instruction, line="", cursor=""):
        monkeypatch.setenv("_KERNELCLI_COMPLETE", instruction)
        monkeypatch.setenv("COMP_WORDS", f"kernelcli {line}")
        monkeypatch.setenv("COMP_CWORD", str(cursor))
        return cli("")

    return request


@pytest.mark.parametrize(
    ("line", "cursor", "answer"),
    [
        ("in", 1, ["plain,init", "plain,info"]),
        ("--completion", 2, ["plain,bash", "plain,zsh", "plain,fish"]),
        ("train --de --cv 5", 2, ["plain,--degree", "plain,--device"]),
        ("train --degree 2 --de", 4, ["plain,--device"]),
        ("train --set a=1 --set", 4, ["plain,--set"]),
        ("train --he", 2, ["plain,--help"]),
        ("train --format=J", 2, ["plain,json"]),
        ("train --device =", 3, ["plain,auto", "plain,cpu", "plain,gpu"]),
        ("train --verify c", 3, ["file,c"]),
        ("train --dataset 'a b", 3, ["file,a b"]),
        ("train --C", 3, []),
        ("info", 2, ["file,"]),
        ("nothing --x", 2, []),
    ],
)
def test_candidates(ask, line, cursor, answer):
    ran = ask("bash_complete", line, cursor)
    assert (ran.code, ran.out.splitlines(), ran.err) == (0, answer, "")


def test_zsh_and_fish_get_descriptions(ask):
    assert ask("zsh_complete", "gram --sor", 2).out == "plain\n--sort\nOrder the rows by class.\n"
    assert ask("zsh_complete", "gram --format j", 3).out == "plain\njson\n_\n"
    assert ask("fish_complete", "gram --sor", "--sor").out == "plain,--sort\tOrder the rows by class.\n"
    assert ask("fish_complete", "convert --to ").out == "plain,libsvm\nplain,kernelcli\n"


def test_the_script_can_be_asked_for_through_the_environment(cli, ask):
    script = cli.ok("--completion zsh")
    assert ask("zsh_source").out == script
    assert ask("csh_source").code == 1
