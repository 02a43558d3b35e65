"""The code of users' kernels: its hash, and its attempts to end the program."""

import sys
from pathlib import Path

import pytest

from kernelcli.kernels import KINDS, plugins

PLUGIN = """import sys
import kernelcli

class Mine(kernelcli.CustomKernel):
    def matrix(self, x, z):
        return x @ z.T
"""


pytestmark = pytest.mark.usefixtures("forget_plugins")


@pytest.fixture
def install(tmp_path, monkeypatch):
    def write(code):
        (tmp_path / "installed_kernel.py").write_text(code)
        package = tmp_path / "installed_kernel-1.dist-info"
        package.mkdir()
        (package / "METADATA").write_text("Metadata-Version: 2.1\nName: installed_kernel\nVersion: 1\n")
        (package / "entry_points.txt").write_text("[kernelcli.kernels]\nmine = installed_kernel:Mine\n")
        monkeypatch.syspath_prepend(tmp_path)

    return write


def loaded(path, code):
    Path(path).write_text(code)
    plugins.load_file(str(path))
    return KINDS["mine"]


def test_the_hash_is_of_the_code_as_it_was_loaded(tmp_path):
    first = loaded(tmp_path / "a.py", PLUGIN)
    edited = loaded(tmp_path / "a.py", PLUGIN.replace("x @", "2 * x @"))
    copy = loaded(tmp_path / "b.py", PLUGIN)
    assert plugins.source_hash(first) == plugins.source_hash(copy) != plugins.source_hash(edited)


def test_an_entry_point_has_the_hash_of_its_file(tmp_path, install):
    install(PLUGIN)
    plugins.load_entry_points()
    found = plugins.source_hash(KINDS["mine"])
    assert found is not None
    assert found == plugins.source_hash(loaded(tmp_path / "a.py", PLUGIN))


def test_the_hash_covers_a_base_class_in_another_file(tmp_path, install):
    child = "import installed_kernel\nclass Child(installed_kernel.Mine):\n    pass\n"
    install(PLUGIN)
    hashes = []
    for code in (PLUGIN, PLUGIN, PLUGIN.replace("x @", "2 * x @")):
        (tmp_path / "installed_kernel.py").write_text(code)
        sys.modules.pop("installed_kernel", None)
        loaded(tmp_path / "child.py", child)
        hashes.append(plugins.source_hash(KINDS["child"]))
    assert hashes[0] == hashes[1] != hashes[2]


def test_a_built_in_kernel_and_a_class_without_a_file_have_no_hash():
    built_in = [kind for kind in KINDS.values() if kind.__module__.startswith("kernelcli.")]
    assert {plugins.source_hash(kind) for kind in built_in} == {None}
    assert plugins.source_hash(type("Typed", (), {"__module__": "a_notebook"})) is None


ENDS = "called sys.exit(0), but a plugin must not end the program\n"


def test_an_exit_at_import_is_one_error(cli):
    Path("mine.py").write_text(PLUGIN + "sys.exit(0)\n")
    assert cli.error("train --dataset iris --plugin mine.py") == f"error: --plugin mine.py, line 7: {ENDS}"


@pytest.mark.parametrize("command", ["train", "gram", "train --cv 2 --threads 2", "sweep --grid model.C=1,2"])
def test_an_exit_inside_a_kernel_is_one_error(cli, command):
    Path("mine.py").write_text(PLUGIN.replace("return x @ z.T", "sys.exit(0)"))
    shown = cli.error(f"{command} --dataset iris --kernel mine --plugin mine.py")
    assert shown.endswith(f"mine.py, line 6: RuntimeError: {ENDS}")
    assert shown.count("\n") == 1


@pytest.mark.parametrize("command", ["train --dataset iris --kernel mine", "info", "predict m iris"])
def test_an_exit_in_an_entry_point_is_one_error(cli, install, command):
    loaded("mine.py", PLUGIN)
    cli.ok("train --dataset iris --kernel mine --save m")
    del KINDS["mine"]
    install("import sys\nsys.exit(0)\n")
    shown = cli.error(command)
    assert shown.endswith(f"the plugin mine (installed_kernel:Mine) {ENDS}")
    assert shown.count("\n") == 1


def test_an_exit_in_any_other_method_is_one_error(cli):
    Path("mine.py").write_text(PLUGIN + "    def __post_init__(self):\n        sys.exit(0)\n")
    assert cli.error("train --dataset iris --kernel mine --plugin mine.py").endswith(f"line 8: {ENDS}")
