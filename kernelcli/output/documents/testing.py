"""The results of `mmd` and `hsic` as JSON and CSV."""

from functools import partial

import numpy as np

from kernelcli.analyses.hsic import IndependenceTest
from kernelcli.analyses.mmd import TwoSampleTest
from kernelcli.analyses.permutation.study import Outcome
from kernelcli.output.documents.formats import Document, Rows
from kernelcli.system.schema import to_tree


def mmd_document(found: TwoSampleTest) -> Document:
    return {
        "statistic": found.statistic,
        **_common_keys(found.outcome),
        "samples": [
            {"name": name, "n_rows": size} for name, size in zip(found.names, found.sizes, strict=True)
        ],
        "witness": partial(_witness, found),
    }


def hsic_document(found: IndependenceTest) -> Document:
    return {
        "statistic": found.statistic,
        "cka": found.cka,
        **_common_keys(found.outcome),
        "y": found.y_columns,
        "y_kernel": found.y_kernel and str(found.y_kernel),
    }


def column_rows(outcome: Outcome) -> Rows:
    return [
        ("column", "statistic", "p_value"),
        *((one.column, one.statistic, one.p_value) for one in outcome.columns),
    ]


def _common_keys(outcome: Outcome) -> Document:
    header, *columns = column_rows(outcome)
    config, units = outcome.variable.config, outcome.units
    return {
        "p_value": outcome.p_value,
        "alpha": outcome.options.alpha,
        "significant": outcome.is_significant,
        "kernel": str(outcome.kernel),
        "kernel_p_value": outcome.kernel_p_value,
        "scale": config.dataset.scale,
        "approximation": outcome.approximation and to_tree(outcome.approximation),
        "n_rows": len(outcome.prepared.dataset),
        "permutations": outcome.options.permutations,
        "permuted": {"unit": units.kind, "count": units.count, "time_column": units.time_column},
        "seed": config.seed,
        "columns": [dict(zip(header, column, strict=True)) for column in columns],
    }


def _witness(found: TwoSampleTest) -> list[Document]:
    """Return every row, with those that are most typical of their own sample first."""
    order = np.argsort(np.where(found.in_first, -found.witness, found.witness), kind="stable")
    columns = (array[order].tolist() for array in (found.in_first, found.row_numbers, found.witness))
    return [
        {"sample": found.names[not in_first], "row": row, "value": value}
        for in_first, row, value in zip(*columns, strict=True)
    ]
