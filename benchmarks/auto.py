"""Held-out errors of `--kernel auto`, beside the default rbf sweep and untuned gradient boosting.

python benchmarks/auto.py [--seeds N] [TABLE ...]

Each seed holds out a quarter of each table. The error is the share of wrong labels, or the RMSE. The search has
no time limit, so the errors do not depend on the computer's speed.
"""

import argparse

import numpy as np
from common import compile_package, data_file, geometric_mean, kernelcli_json
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from kernelcli.datasets import BUILTIN_SETS, DataSpec
from kernelcli.datasets.loading import hold_out, read_data
from kernelcli.system.arrays import to_dense
from kernelcli.system.errors import collect_warnings

# Each table's model, and the keys that read its file.
TABLES = {
    "breast_cancer": ("svc", {}),
    "credit-g.arff": ("svc", {}),
    "heart_scale": ("svc", {}),
    "seeds_dataset.txt": ("svc", {}),
    "svmguide2": ("svc", {}),
    "svmguide3": ("svc", {}),
    "titanic_train.csv": ("svc", {"target": "Survived"}),
    "vote.arff": ("svc", {}),
    "concrete_bom.csv": ("ridge", {}),
    "diabetes": ("ridge", {}),
    "housing_scale": ("ridge", {}),
    "winequality-red.csv": ("ridge", {}),
    "Glass.csv": ("svc", {}),
    "Ionosphere.csv": ("svc", {}),
    "PimaIndiansDiabetes.csv": ("svc", {}),
    "Sonar.csv": ("svc", {}),
    "Vehicle.csv": ("svc", {}),
    "Vowel.csv": ("svc", {}),
    "Ozone.csv": ("ridge", {"target": "V4"}),
    "Servo.csv": ("ridge", {}),
}


def swept(model, keys, seed, *flags):
    settings = [flag for key, value in keys.items() for flag in ("--set", f"dataset.{key}={value}")]
    _, _, result = kernelcli_json("sweep", "--model", model, "--seed", seed, *settings, *flags, codes=(0, 3))
    scores = result["metrics"]["test"]
    return 1 - scores["accuracy"] if model == "svc" else scores["rmse"]


def boosted(model, keys, seed):
    spec, task = DataSpec(**keys), "classification" if model == "svc" else "regression"
    with collect_warnings():
        data = hold_out(read_data(spec, task, seed=seed), spec, seed)
    kind = HistGradientBoostingClassifier if model == "svc" else HistGradientBoostingRegressor
    peer = kind(categorical_features=list(data.train.levels) or None, random_state=seed)
    predicted = peer.fit(to_dense(data.train.x), data.train.y).predict(to_dense(data.test.x))
    misses = predicted - data.test.y
    return np.mean(misses != 0) if model == "svc" else np.sqrt(np.mean(misses**2))


def measured(name, seeds):
    """Print the table's row, and return the mean errors of auto, the rbf sweep and boosting."""
    model, keys = TABLES[name]
    keys = keys | {"train": name if name in BUILTIN_SETS else data_file(name), "test_size": 0.25}
    runs = []
    for seed in seeds:
        auto = swept(model, keys, seed, "--kernel", "auto", "--set", "sweep.samples=50")
        rbf = swept(model, keys, seed, "--scale", "standard")
        runs.append([auto, rbf, boosted(model, keys, seed)])
    errors = np.mean(runs, axis=0)
    figures = " | ".join(f"{error:.1%}" if model == "svc" else f"{error:#.3g}" for error in errors)
    print(f"| {name} | {figures} |", flush=True)
    return errors


def summarise(errors):
    ours, *peers = np.transpose(errors)
    for peer, theirs in zip(("the rbf sweep", "boosting"), peers, strict=True):
        ties = np.isclose(ours, theirs)
        wins, losses = ((ours < theirs) & ~ties).sum(), ((ours > theirs) & ~ties).sum()
        counts = f"{wins} wins, {ties.sum()} ties, {losses} losses"
        print(f"auto errs {geometric_mean(ours / theirs):.3f} times as much as {peer}: {counts}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    parser.add_argument("--seeds", type=int, default=3, help="how many, counting from 0")
    options = parser.parse_args()
    print("| table | auto | rbf sweep | boosting |\n| --- | --- | --- | --- |")
    summarise([measured(name, range(options.seeds)) for name in options.tables])


if __name__ == "__main__":
    compile_package()
    main()
