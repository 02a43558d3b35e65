"""A resumed sweep equals a fresh one, whichever key has changed; and stored files hold no absolute path."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from kernelcli.config import Config
from kernelcli.datasets import CvSpec, DataSpec, dataset_of
from kernelcli.experiment.defaults import load_data
from kernelcli.matrices import low_rank
from kernelcli.models import KINDS
from kernelcli.running.keys import trial_key, tuning_text
from kernelcli.system.schema import keys_of

CLASSES = "--set dataset.ignore=value,site,w"
VALUES = "--target value --set dataset.ignore=kind,site,w"
FORWARD = "--set cv.type=forward"
NYSTROM = "--set approximation.type=nystrom --set approximation.rank=6"

# For each key, flags under which it matters, and then a flag that changes it.
CHANGES = {
    "kernel": (CLASSES, "--kernel linear"),
    "kernel.gamma": (CLASSES, "--gamma 5"),
    "model": (CLASSES, "--model logistic"),
    "approximation": (CLASSES, NYSTROM),
    "approximation.rank": (f"{CLASSES} {NYSTROM}", "--set approximation.rank=2"),
    "approximation.landmarks": (f"{CLASSES} {NYSTROM}", "--set approximation.landmarks=kmeans"),
    "learning": (f"{CLASSES} --gamma learn", "--set learning=likelihood"),
    "learning_rows": (f"{CLASSES} --gamma learn", "--set learning_rows=12"),
    "metric": (f"{CLASSES} --set model.threshold=auto", "--metric recall"),
    "seed": (CLASSES, "--seed 1"),
    "cv.folds": (CLASSES, "--set cv.folds=4"),
    "cv.repeats": (CLASSES, "--set cv.repeats=2"),
    "cv.shuffle": (CLASSES, "--set cv.shuffle=false"),
    "cv.type": (CLASSES, FORWARD),
    "cv.order": (f"{CLASSES} {FORWARD}", "--set cv.order=u"),
    "cv.gap": (f"{CLASSES} {FORWARD}", "--set cv.gap=4"),
    "dataset.train": (CLASSES, "--set dataset.train=other.csv"),
    "dataset.test_size": (CLASSES, "--set dataset.test_size=0.3"),
    "dataset.split": (
        f"{CLASSES} --set dataset.test_size=0.3 --set cv.type=kfold",
        "--set dataset.split=last",
    ),
    "dataset.order": (f"{CLASSES} {FORWARD}", "--set dataset.order=u"),
    "dataset.target": ("--set dataset.ignore=value,site", "--set dataset.target=w"),
    "dataset.labels": (CLASSES, "--set dataset.labels=labels.txt"),
    "dataset.positive": (CLASSES, "--set dataset.positive=p"),
    "dataset.anomaly": (f"{CLASSES} --model one_class --set dataset.anomaly=p", "--set dataset.anomaly=q"),
    "dataset.ignore": (CLASSES, "--set dataset.ignore=value,site,w,u"),
    "dataset.keep": (CLASSES, "--set dataset.keep=id"),
    "dataset.categorical": ("--set dataset.ignore=value,w", "--set dataset.categorical=site"),
    "dataset.ordinal": ("--set dataset.ignore=value,w", "--set dataset.ordinal.site=5,0,1,2,3,4"),
    "dataset.target_transform": (
        "--target w --set dataset.ignore=kind,site --model ridge",
        "--set dataset.target_transform=log",
    ),
    "dataset.weight": (CLASSES, "--set dataset.weight=w"),
    "dataset.group": (CLASSES, "--set dataset.group=site"),
    "dataset.scale": (CLASSES, "--scale minmax"),
    "dataset.missing": (CLASSES, "--set dataset.missing=impute"),
    "dataset.missing_values": (CLASSES, "--set dataset.missing_values=blue,Red"),
    "dataset.merge_labels": (CLASSES, "--set dataset.merge_labels=false"),
    "dataset.rows": ("--set dataset.train=moons", "--set dataset.rows=50"),
    "dataset.noise": ("--set dataset.train=moons", "--set dataset.noise=0.5"),
    "model.C": (CLASSES, "--C 50"),
    "model.tol": (CLASSES, "--set model.tol=1.5"),
    "model.max_iterations": (CLASSES, "--set model.max_iterations=2"),
    "model.class_weight": (CLASSES, "--set model.class_weight.p=5"),
    "model.probability": (CLASSES, "--set model.probability=true"),
    "model.costs": (CLASSES, "--set model.costs.p=5"),
    "model.threshold": (CLASSES, "--set model.threshold=0.7"),
    "model.nu": (f"{CLASSES} --model nu_svc", "--set model.nu=0.7"),
    "model.epsilon": (VALUES, "--set model.epsilon=0.5"),
    "model.lambda": (f"{VALUES} --model ridge", "--set model.lambda=9"),
    "model.intercept": (f"{VALUES} --model ridge", "--set model.intercept=false"),
    "model.task": (
        "--target w --set dataset.ignore=kind,site --model ridge",
        "--set model.task=classification",
    ),
    "model.noise": (f"{VALUES} --model gp", "--set model.noise=2"),
    "model.amplitude": (f"{VALUES} --model gp --set model.noise=2", "--set model.amplitude=9"),
    "model.optimize": (f"{VALUES} --model gp --set model.noise=2", "--set model.optimize=true"),
}
# These say how to read a file, and so reach a fit only through its rows, as the keys of `dataset` above do.
READING = (
    "x y names format encoding delimiter quote decimal thousands header skip_rows date_order sheet index_base"
)
# No trial's score depends on these. max_seconds is in the key, but a test cannot time it, and pca cannot be swept.
UNSCORED = "sweep compare version dataset.test dataset.test_labels dataset.hash model.loo"
UNSCORED += " model.max_seconds model.components"


@pytest.fixture
def table(cli):
    for name, seed in (("t.csv", 0), ("other.csv", 1)):
        random = np.random.default_rng(seed)
        u, v, noise = random.normal(size=(3, 60))
        columns = {
            "id": random.permutation(60),
            "u": u,
            "v": np.where(noise > 1, np.nan, v),
            "hue": random.choice(["red", "Red", "blue"], 60),
            "site": np.arange(60) % 6,
            "w": random.integers(1, 4, 60),
            "value": u + v + noise,
            "kind": np.where(u + noise > 0, "p", "q"),
        }
        rows = [columns, *zip(*columns.values(), strict=True)]
        Path(name).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    Path("labels.txt").write_text("a\nb\nb\n" * 20)
    return "sweep --dataset t.csv --set cv.folds=3 --grid kernel.columns=null"


def test_every_key_is_accounted_for():
    blocks = {
        "dataset": [DataSpec],
        "cv": [CvSpec],
        "model": KINDS.values(),
        "approximation": low_rank.KINDS.values(),
    }
    keys = {f"{name}.{key}" for name, kinds in blocks.items() for kind in kinds for key in keys_of(kind)}
    keys |= set(keys_of(Config)) - {"dataset", "cv"}
    assert keys - {*CHANGES, *UNSCORED.split(), *(f"dataset.{key}" for key in READING.split())} == set()


@pytest.mark.parametrize("key", CHANGES)
def test_a_resumed_sweep_equals_a_fresh_one(cli, table, key):
    def scores(flags):
        document = json.loads(cli(f"{table} {flags} --format json").out)
        return document["metrics"]["cv"], document["n_resumed"]

    flags, change = CHANGES[key]
    before, _ = scores(f"{flags} --journal j")
    fresh, _ = scores(f"{flags} {change}")
    assert fresh != before
    assert [scores(f"{flags} {change} --journal j") for _ in range(2)] == [(fresh, 0), (fresh, 1)]


@pytest.mark.parametrize(
    "change",
    [
        "--metric f1",
        "--test other.csv",
        "--set version=9",
        "--set dataset.header=true",
    ],
)
def test_what_no_fit_reads_resumes(cli, table, change):
    cli.ok(f"{table} {CLASSES} --journal j")
    assert cli.json(f"{table} {CLASSES} {change} --journal j")["n_computed"] == 0


@pytest.mark.parametrize("command", ["sweep --grid model.C=1", "compare --set sweep=none --cv 2"])
def test_an_edited_plugin_is_computed_again(shell, tmp_path, command):
    def computed(power):
        (tmp_path / "p.py").write_text(
            "import kernelcli\nclass Mine(kernelcli.CustomKernel, frozen=True, kw_only=True):\n"
            f"    def matrix(self, x, z):\n        return (x @ z.T) ** {power}\n"
        )
        done = shell(
            f"kernelcli {command} --dataset moons --plugin p.py --kernel mine --journal j --get n_computed"
        )
        return int(done.stdout) > 0

    assert [computed(power) for power in (1, 1, 2)] == [True, False, True]


def test_stored_files_hold_no_absolute_path_and_move_with_their_data(cli, table, tmp_path):
    Path("job/runs").mkdir(parents=True)
    for name in ("t.csv", "other.csv"):
        shutil.move(name, "job")
    flags = f"{CLASSES} --test job/other.csv --journal job/runs/j"
    cli.ok(
        f"sweep {flags} --grid dataset.train=job/t.csv,job/other.csv --save swept --out job/runs/best.yaml"
    )
    cli.ok(f"train --dataset job/t.csv {flags} --cv 3 --save trained")
    cli.ok("init job/t.csv --out job/runs/first.yaml")
    cli.ok(f"compare --dataset job/t.csv {CLASSES} --set sweep=none --journal job/runs/c")
    texts = [path.read_text() for path in Path("job/runs").iterdir()]
    texts += [zipfile.ZipFile(name).read("model.json").decode() for name in ("swept", "trained")]
    assert not any(tmp_path.name in text for text in texts)
    assert cli.json("info trained")["config"]["dataset"]["train"] == "t.csv"

    shutil.move("job", "moved")
    cli.ok("report moved/runs/j --out again.yaml")
    for config in ("again.yaml", "moved/runs/best.yaml", "moved/runs/first.yaml"):
        assert cli.json(f"train {config}")["dataset"]["train_rows"] == 60


@pytest.mark.parametrize("data", ["t.csv", "far/away/t.csv"])
def test_a_config_in_a_linked_folder_runs_by_either_name(cli, table, symlink, tmp_path, data):
    Path("far/away").mkdir(parents=True)
    symlink(Path("far/away"), "link")
    shutil.move("t.csv", data)
    cli.ok(f"sweep --dataset {data} {CLASSES} --grid model.C=1 --out link/best.yaml")
    for folder in ("link", "far/away"):
        assert cli.json(f"train {folder}/best.yaml")["dataset"]["train_rows"] == 60
    assert (tmp_path.name in Path("link/best.yaml").read_text()) == (data == "t.csv")


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"model": {"type": "svr"}}, "a2568a766ae4388ab8d07303467528be"),
        ({"model": {"type": "ridge"}, "kernel": "laplacian"}, "20ec10fd83bc5564072af180da48fc6f"),
        ({"model": {"type": "gp", "noise": "learn"}}, "9a6ff92872df78aa373265b95f15bdfe"),
        (
            {"model": {"type": "svr"}, "kernel": "rbf(gamma=learn)", "learning": "likelihood"},
            "50cc680b8799d54cf06d24b2c7a983ee",
        ),
    ],
)
def test_keys_are_those_of_version_0_4_unless_the_loss_is_leave_one_out(keys, expected):
    def key(**more):
        config = Config.from_tree({"dataset": {"train": "sine", "scale": "none"}} | keys | more)
        return trial_key(config, dataset_of(np.eye(3), np.arange(3.0)), "rows")

    assert key() == expected
    assert (key(learning="loo") == expected) == ("learn" not in str(keys))


@pytest.mark.parametrize("model", ["ridge", "gp"])
def test_limits_that_a_model_gained_are_in_its_key_only_if_they_are_set(model):
    def keys_hashed(**stated):
        config = Config.from_tree({"dataset": {"train": "sine"}, "model": {"type": model, **stated}})
        return set(json.loads(tuning_text(config, load_data(config)[1].train))["model"])

    assert not keys_hashed() & {"tol", "max_seconds", "max_iterations"}
    assert keys_hashed(tol=0.1, max_iterations=5) - keys_hashed() == {"tol", "max_iterations"}
