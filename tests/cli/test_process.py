"""What only a real process shows: shells, pipes, signals and terminals."""

import csv
import os
import select
import signal
import subprocess
import sys
from importlib.util import find_spec

import pytest

from kernelcli.cli.app import COMMANDS

LONG_FIT = (
    "train --dataset checkerboard --set dataset.rows=400000 --set dataset.noise=0.5 --gamma 50 --C 1000"
)


@pytest.mark.slow
def test_the_shell_loop_gives_one_well_formed_csv(shell):
    done = shell("""
        printf 'dataset: moons\\nkernel: {type: rbf, gamma: 2}\\n' > c.yaml
        for k in linear poly rbf; do for C in 1 10; do for g in 0.1 1; do
          kernelcli train c.yaml --kernel $k --C $C --gamma $g --format csv --no-header || exit
        done; done; done
    """)
    rows = list(csv.reader(done.stdout.splitlines()))
    assert (done.returncode, {len(row) for row in rows}) == (0, {17})
    assert [row[2:5] for row in rows] == [
        [k, C, "" if k == "linear" else g]
        for k in ("linear", "poly", "rbf")
        for C in ("1", "10")
        for g in ("0.1", "1")
    ]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_is_an_error(shell):
    full = shell("kernelcli gram > /dev/full")
    assert (full.returncode, full.stderr) == (1, "error: cannot write the output: No space left on device\n")


UNUSED_LIBRARIES = """
    cupy distributed filelock html matplotlib narwhals numpy.ma numpy.random pydantic rich.progress rich.text scipy
    sklearn typer.rich_utils yaml zipfile
"""
UNUSED_MODULES = """
    api.trace experiment.tracing output.documents.trace output.screens.trace
    analyses api.model api.prediction backends.gpu datasets.readers.arff datasets.readers.arrays
    datasets.readers.memory datasets.readers.parquet datasets.readers.tu datasets.readers.workbook estimators
    kernels.algebra kernels.objects kernels.parameters kernels.vectors.dot kernels.vectors.periodic
    matrices.low_rank.product models.dense models.svm.one_class objects.letters objects.substructures results running
    store tuning
"""


@pytest.mark.parametrize(
    ("rows", "others"),
    [
        (
            "+1 1:0.5 2:1\n-1 1:-1 2:0\n",
            "datasets.readers.delimited objects.graphs objects.sequences objects.text",
        ),
        ("a,b,label\n0.5,1,1\n-1,0,0\n0.7,2,1\n-2,0,0\n", ""),
    ],
    ids=["libsvm", "csv"],
)
def test_a_small_fit_imports_nothing_that_it_has_no_use_for(tmp_path, rows, others):
    (tmp_path / "rows").write_text(rows)
    script = "from kernelcli.cli.app import run; import sys; run(['train', '--dataset', 'rows']); print(*sys.modules)"
    printed = set(
        subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, encoding="utf-8").split()
    )
    unused = {f"kernelcli.{name}" for name in f"{UNUSED_MODULES} {others}".split()}
    assert all(map(find_spec, unused))
    assert {"converged:", "numpy"} <= printed
    assert not printed & {*unused, *UNUSED_LIBRARIES.split()}
    assert printed & {f"kernelcli.cli.{name}" for name in COMMANDS} == {"kernelcli.cli.train"}


def on_a_terminal(script, until, folder, **environment):
    """Starts a bash script, and reads until `until` shows."""
    ours, theirs = pytest.importorskip("pty", reason="needs a POSIX terminal").openpty()
    environment = {**os.environ, "TERM": "xterm-256color", "NO_COLOR": "", **environment}
    process = subprocess.Popen(
        ["bash", "-c", f'kernelcli() {{ "{sys.executable}" -m kernelcli "$@"; }}; {script}'],
        stdout=theirs,
        stderr=theirs,
        cwd=folder,
        env=environment,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    seen = b""
    while until not in seen and select.select([ours], [], [], 60)[0]:
        seen += os.read(ours, 65536)
    return process, seen


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "stage"),
    [
        (f"{LONG_FIT} --save m", b"fitting"),
        ("gram --dataset moons --set dataset.rows=20000 --out K.csv", b"writing"),
    ],
)
def test_ctrl_c_ends_a_long_job_and_its_shell_loop_leaving_no_file(tmp_path, command, stage):
    process, seen = on_a_terminal(
        f"for i in 1 2; do kernelcli {command}; touch went_on; done", stage, tmp_path
    )
    try:
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(30) == -signal.SIGINT
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
    assert stage in seen
    assert b"\x1b[?25l" not in seen  # The cursor would stay hidden.
    assert os.listdir(tmp_path) == []


@pytest.mark.slow
@pytest.mark.parametrize("no_color", ["", "1"])
def test_colour_on_a_terminal_unless_refused(tmp_path, no_color):
    process, seen = on_a_terminal("kernelcli gram", b"between-class", tmp_path, NO_COLOR=no_color)
    assert process.wait(30) == 0
    assert (b"\x1b[" in seen) == (not no_color)
