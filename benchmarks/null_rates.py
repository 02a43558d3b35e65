"""How often `mmd` and `hsic` reject at the level 0.05, over seeded problems in which there is nothing to find.

python benchmarks/null_rates.py [PROBLEMS]

It exits with 1 if a rate is not between 3% and 7%. tests/analyses/test_levels.py runs a few of the same problems.
"""

import sys
import warnings

import numpy as np

import kernelcli

ROWS = 60


def plain(random, rows):
    """Return independent rows of mixed columns, with missing values."""
    gaps = np.where(random.random(rows) < 0.1, np.nan, 0)
    return {
        "a": random.normal(size=rows),
        "b": 100 * random.lognormal(size=rows) + gaps,
        "c": random.choice(["red", "green", "blue"], rows, p=[0.6, 0.3, 0.1]),
    }


def tied(random, rows):
    return {"a": random.integers(0, 3, rows), "b": random.integers(0, 2, rows)}


def grouped(random, groups):
    """Return rows that are much alike within each group."""
    effects = random.normal(size=(2, groups.max() + 1))[:, groups]
    return dict(zip("ab", effects + 0.3 * random.normal(size=effects.shape), strict=True)) | {"g": groups}


def some_groups(random):
    return np.repeat(np.arange(20), random.integers(2, 6, 20))


def series(random, rows):
    """Return daily rows, each of which has a correlation of 0.6 with the day before."""
    values = random.normal(size=(2, rows + 20))
    for day in range(1, rows + 20):
        values[:, day] += 0.6 * values[:, day - 1]
    return {"a": values[0, 20:], "b": values[1, 20:], "day": np.arange(rows)}


def mmd_with_groups(random):
    groups = some_groups(random)
    return {"data": grouped(random, groups) | {"arm": groups < 8}, "by": "arm", "group": "g"}


def mmd_with_pairs(random):
    groups = np.arange(ROWS) // 2
    return {"data": grouped(random, groups) | {"arm": np.arange(ROWS) % 2}, "by": "arm", "group": "g"}


def hsic_with_group_labels(random):
    groups = some_groups(random)
    labels = random.permutation(np.arange(20) % 2)[groups]
    return {"data": grouped(random, groups) | {"label": labels}, "target": "label", "group": "g"}


# For each design, a function that returns the arguments of one problem.
DESIGNS = {
    "mmd, mixed columns": lambda random: {"data": plain(random, 40), "second": plain(random, 20)},
    "mmd, ties": lambda random: {"data": tied(random, 40), "second": tied(random, 20)},
    "mmd, groups": mmd_with_groups,
    "mmd, pairs": mmd_with_pairs,
    "mmd, time order": lambda random: {"data": series(random, 150), "second": series(random, 150)},
    "hsic, mixed columns": lambda random: {"data": plain(random, ROWS) | {"y": random.normal(size=ROWS)}},
    "hsic, ties": lambda random: {"data": tied(random, ROWS) | {"y": random.integers(0, 3, ROWS)}},
    "hsic, groups": lambda random: {
        "data": grouped(random, some_groups(random)),
        "target": "b",
        "group": "g",
    },
    "hsic, a label for each group": hsic_with_group_labels,
    "hsic, time order": lambda random: {"data": series(random, 200), "x": "a", "y": "b"},
}


def p_values(design, problems, permutations, **changes):
    test = getattr(kernelcli, design.partition(",")[0])
    found = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", kernelcli.KernelcliWarning)
        for seed in range(problems):
            arguments = DESIGNS[design](np.random.default_rng([seed, 7])) | changes
            found.append(
                test(**arguments, permutations=permutations, seed=seed, threads=1).document["p_value"]
            )
    return np.array(found)


if __name__ == "__main__":
    rates = []
    for design in DESIGNS:
        rates.append(np.mean(p_values(design, int(sys.argv[1]) if sys.argv[1:] else 1000, 399) < 0.05))
        print(f"{design:30} {rates[-1]:.1%}", flush=True)
    sys.exit(not all(0.03 <= rate <= 0.07 for rate in rates))
