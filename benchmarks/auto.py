"""Held-out errors of `--kernel auto`, beside the default rbf sweep and untuned gradient boosting.

python benchmarks/auto.py [--seed N] [TABLE ...]

A quarter of each table is held out. The error is the share of wrong labels, or the RMSE.
"""

import sys

import numpy as np
from common import compile_package, data_file, geometric_mean, kernelcli_json
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from kernelcli.arrays import to_dense
from kernelcli.datasets import BUILTIN_SETS, DataSpec, load
from kernelcli.errors import collect_warnings

# The model, and the keys that read the file.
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
}


def swept(model, keys, seed, *flags):
    settings = [flag for key, value in keys.items() for flag in ("--set", f"dataset.{key}={value}")]
    seconds, _, result = kernelcli_json(
        "sweep", "--model", model, "--seed", seed, *settings, *flags, codes=(0, 3)
    )
    scores = result["metrics"]["test"]
    return 1 - scores["accuracy"] if model == "svc" else scores["rmse"], seconds, result


def boosted(model, keys, seed):
    with collect_warnings():
        data = load(DataSpec(**keys), "classification" if model == "svc" else "regression", seed=seed)
    kind = HistGradientBoostingClassifier if model == "svc" else HistGradientBoostingRegressor
    peer = kind(categorical_features=list(data.train.levels) or None, random_state=seed)
    predicted = peer.fit(to_dense(data.train.x), data.train.y).predict(to_dense(data.test.x))
    misses = predicted - data.test.y
    return np.mean(misses != 0) if model == "svc" else np.sqrt(np.mean(misses**2))


def outline(kernel):
    parts = kernel.get("terms") or ([kernel["kernel"]] if "kernel" in kernel else [])
    if parts:
        return {"sum": " + ", "product": " * "}.get(kernel["type"], "").join(map(outline, parts))
    return kernel["type"] + ("(scales)" if kernel.get("length_scale") == "learn" else "")


def main(seed, names):
    print(
        "| table | auto | rbf sweep | boosting | seconds | auto's kernel |\n| --- | --- | --- | --- | --- | --- |"
    )
    errors = []
    for name in names or TABLES:
        model, keys = TABLES[name]
        keys = keys | {"train": name if name in BUILTIN_SETS else data_file(name), "test_size": 0.25}
        auto, seconds, result = swept(model, keys, seed, "--kernel", "auto")
        errors.append([auto, swept(model, keys, seed, "--scale", "standard")[0], boosted(model, keys, seed)])
        figures = " | ".join(f"{error:.1%}" if model == "svc" else f"{error:.3g}" for error in errors[-1])
        print(
            f"| {name} | {figures} | {seconds:.0f} | {outline(result['best_config']['kernel'])} |", flush=True
        )
    ours, *peers = np.transpose(errors)
    for title, theirs in zip(("the rbf sweep", "boosting"), peers, strict=True):
        counts = (
            f"{(ours < theirs).sum()} wins, {(ours == theirs).sum()} ties, {(ours > theirs).sum()} losses"
        )
        print(f"auto errs {geometric_mean(ours / theirs):.3f} times as much as {title}: {counts}")


if __name__ == "__main__":
    compile_package()
    arguments = sys.argv[1:]
    main(int(arguments[1]), arguments[2:]) if arguments[:1] == ["--seed"] else main(0, arguments)
