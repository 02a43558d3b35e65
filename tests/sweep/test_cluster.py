"""Against a real scheduler and real workers, on loopback."""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from distributed import Client
from oracles import blobs

from kernelcli.sweep import cluster

GRID = "--grid model.C=log2:-3:7:2 --grid kernel.gamma=log2:-4:3"


def table(result):
    return [(cell["params"], cell["status"], cell["score"]) for cell in result["cells"]]


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.fixture
def dask(tmp_path_factory):
    """The address, and the scheduler and two workers, which run in a folder of their own."""
    folder, processes = tmp_path_factory.mktemp("dask"), []

    def start(*arguments):
        command = [
            sys.executable,
            "-m",
            "dask",
            *arguments,
            "--host",
            "127.0.0.1",
            "--scheduler-file",
            "address",
        ]
        options = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        processes.append(subprocess.Popen([*command, *options], cwd=folder, stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--no-nanny", "--nthreads", "1")
        with Client(scheduler_file=str(folder / "address"), timeout=90, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=90)
            address = client.scheduler.address
        yield address, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def sweep_and_kill(cli, address, victim):
    data = cli.points(*blobs(0, rows=700, apart=0.8))
    command = f"-m kernelcli sweep {data} {GRID} --scheduler {address} --journal j --format json"
    process = subprocess.Popen(
        [sys.executable, *command.split()], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    wait_until(
        lambda: process.poll() is not None or (Path("j").exists() and Path("j").read_text().count("\n") >= 3)
    )
    victim.kill()
    assert Path("j").read_text().count("\n") < 48
    return process, *process.communicate(timeout=120)


@pytest.mark.slow
def test_the_result_matches_the_local_one_though_a_worker_is_killed(cli, dask):
    process, out, err = sweep_and_kill(cli, dask[0], dask[1][1])
    assert process.returncode == 0, err
    assert table(json.loads(out)) == table(cli.json(f"sweep --dataset points.csv {GRID}"))
    assert Path("j").read_text().count("\n") == 48


@pytest.mark.slow
def test_a_lost_scheduler_is_exit_1_and_the_journal_resumes(cli, dask):
    process, _, err = sweep_and_kill(cli, dask[0], dask[1][0])
    assert (process.returncode, "Traceback" in err) == (1, False), err
    assert cli.json(f"sweep --dataset points.csv {GRID} --journal j")["n_resumed"] >= 3


@pytest.mark.slow
def test_a_local_cluster(cli, shell):
    command = "sweep --dataset iris --grid model.C=1,10 --grid kernel.gamma=0.1,1"
    done = shell(f"kernelcli {command} --scheduler local --format json")
    assert all(line.startswith("warning: the best") for line in done.stderr.splitlines()), done.stderr
    assert table(json.loads(done.stdout)) == table(cli.json(command))


def test_an_unreachable_scheduler(cli, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.5)
    with socket.socket() as ours:  # Bound but not listening, so it refuses.
        ours.bind(("127.0.0.1", 0))
        ran = cli(f"sweep --dataset iris --scheduler tcp://127.0.0.1:{ours.getsockname()[1]}")
    assert (ran.code, "cannot reach a Dask scheduler" in ran.err) == (1, True)
