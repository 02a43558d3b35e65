"""The coverage of 90% prediction intervals on test rows, in each fifth of the predictions.

python benchmarks/intervals.py [MODEL]
"""

import sys

import numpy as np
from common import data_file

import kernelcli

TABLES = ["College", "Computers", "SaratogaHouses", "abalone", "airfoil", "cal_housing", "cpu_act", "pol"]


def main(model="svr"):
    for name in TABLES:
        fitted = kernelcli.train(dataset=data_file(f"tables/{name}.csv.gz"), model=model, cv=5).model
        test = data_file(f"tables/{name}.t.csv.gz")
        truth = np.loadtxt(test, delimiter=",", skiprows=1, usecols=-1, quotechar='"')
        found = fitted.predict(test, interval=0.9)
        is_covered = (found.lower <= truth) & (truth <= found.upper)
        fifths = np.array_split(np.argsort(found.values), 5)
        shares = [f"{is_covered[rows].mean():.0%}" for rows in fifths]
        print("|", " | ".join([name, *shares, f"{is_covered.mean():.1%}"]), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
