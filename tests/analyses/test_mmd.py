import itertools
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from oracles import naive_mmd
from pytest import approx
from scipy.sparse import random_array
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics.pairwise import rbf_kernel

import kernelcli
from kernelcli import InputError

pytestmark = pytest.mark.filterwarnings("ignore::kernelcli.KernelcliWarning")


def table(seed, rows=80, width=3):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        random.normal(size=(rows, width)).round(3), columns=[f"v{at}" for at in range(width)]
    )
    return frame.assign(shop=random.choice(["north", "south"], rows))


def mmd(*samples, **options):
    return kernelcli.mmd(*samples, **{"permutations": 199} | options).document


def columns(found):
    return [one["column"] for one in found["columns"]]


def significant(found):
    return {one["column"] for one in found["columns"] if one["p_value"] < 0.05}


def test_the_worked_example(cli):
    cli.points([0, 1, 2], name="a.csv")
    cli.points([2, 4, 5], name="b.csv")
    found = cli.json("mmd a.csv b.csv --kernel 'rbf(gamma=0.5)'")
    assert found["statistic"] == approx(0.278214, abs=1e-6)
    assert (found["kernel"], found["n_rows"], found["permutations"]) == ("rbf(gamma=0.5)", 6, 999)
    matrix = rbf_kernel(np.c_[[0, 1, 2, 2, 4, 5]], gamma=0.5)
    witness = matrix[:, :3].mean(axis=1) - matrix[:, 3:].mean(axis=1)
    rows = itertools.product(["a.csv", "b.csv"], [1, 2, 3])
    assert {(one["sample"], one["row"]): one["value"] for one in found["witness"]} == approx(
        dict(zip(rows, witness, strict=True))
    )
    assert "too few ways" in found["warnings"][0]


def test_the_p_value_is_that_of_all_the_arrangements_with_ties_counted():
    x = np.c_[[0.0, 0, 1, 2, 1, 2, 2, 3, 3]]
    matrix = rbf_kernel(x, gamma=0.3)
    every = [naive_mmd(matrix, np.isin(range(9), first)) for first in itertools.combinations(range(9), 4)]
    exact = np.mean(np.array(every) >= every[0] - 1e-12)
    assert exact > 1.3 * np.mean(np.array(every) > every[0] + 1e-12)
    assert mmd(x[:4], x[4:], gamma=0.3, permutations=9999)["p_value"] == approx(exact, abs=0.012)


def test_the_default_reports_the_statistic_of_the_kernel_that_it_names():
    first, second = table(0, 300).drop(columns="shop"), 1.3 * table(1, 90).drop(columns="shop")
    found = mmd(first, second)
    x = np.vstack([first, second])
    matrix = rbf_kernel(x / x.std(axis=0), gamma=float(re.search(r"gamma=([^)]*)", found["kernel"])[1]))
    assert found["statistic"] == approx(naive_mmd(matrix, np.arange(390) < 300), rel=1e-2)


def test_memory_and_threads_change_nothing():
    samples = table(0, 200), table(1, 150)
    plain, small = mmd(*samples), mmd(*samples, memory="1MB", threads=1)
    assert (small["p_value"], small["statistic"]) == (plain["p_value"], approx(plain["statistic"]))
    assert [one["p_value"] for one in small["columns"]] == [one["p_value"] for one in plain["columns"]]


def test_the_matrix_is_never_stored():
    x = np.random.default_rng(0).normal(size=(1400, 2))  # Its matrix would take 16 MB.
    mmd(x[:9], x[9:20], gamma=1)
    tracemalloc.start()
    kernelcli.mmd(x[:700], x[700:], gamma=1, permutations=59, memory="4MB")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4e6


@pytest.mark.slow
def test_large_samples_are_approximated_closely_unless_a_kernel_is_named():
    x = np.random.default_rng(0).normal(size=(5200, 2))
    found = mmd(x[:2600], x[2600:] + 0.2, permutations=39)
    exact = mmd(x[:2600], x[2600:] + 0.2, permutations=39, kernel=found["kernel"], scale="standard")
    assert (found["approximation"]["type"], exact["approximation"], found["significant"]) == (
        "nystrom",
        None,
        True,
    )
    assert found["statistic"] == approx(exact["statistic"], rel=0.02)


CHANGES = {
    "mean": lambda values: values + 0.5,
    "spread": lambda values: values * 1.7,
    "missing values": lambda values: values.mask(values.index % 5 == 0),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_drift_in_one_of_fifty_columns_is_found_and_named(change):
    first, second = table(0, 200, 49), table(1, 200, 49)
    second["v7"] = CHANGES[change](second["v7"])
    found = mmd(first, second)
    assert found["p_value"] <= 0.02
    assert significant(found) == {"v7"} == {columns(found)[0]}


def test_a_change_in_only_the_correlation_is_found():
    first, second = table(0, 200), table(1, 200)
    second["v1"] = 0.9 * second["v0"] + 0.19**0.5 * second["v1"]
    result = kernelcli.mmd(first, second, permutations=199)
    assert re.search(r"differ \(p.*in no single column alone", str(result))


def test_a_new_level_is_a_difference():
    second = table(1, 200)
    second.loc[:19, "shop"] = "east"
    result = kernelcli.mmd(table(0, 200), second, permutations=199)
    assert (significant(result.document), result.document["warnings"]) == ({"shop"}, [])
    assert re.search(r"0.0% east +10.0% east", str(result))


def test_how_a_file_is_written_makes_no_difference(cli):
    first, second = (table(seed).assign(paid=np.arange(80) % 3 == 0) for seed in (0, 1))
    first.to_csv("a.csv", index=False)
    second.to_csv("b.csv", index=False)
    second[second.columns[::-1]].to_csv("c.csv", index=False, sep=";", decimal=",")
    second.rename(columns=str.upper).to_parquet("d.parquet")
    expected = mmd("a.csv", "b.csv")
    for found in (
        mmd("a.csv", "c.csv"),
        mmd("a.csv", "d.parquet"),
        mmd(first, "b.csv"),
        mmd("a.csv", second),
    ):
        assert (found["p_value"], found["statistic"]) == approx((expected["p_value"], expected["statistic"]))
    assert "does not prove that they are the same" in cli.ok("mmd a.csv b.csv")


def test_identifiers_and_dates_are_left_out_unless_they_are_kept():
    def month(number, name):
        days = np.random.default_rng(number).integers(10, 29, 80)
        dates = [f"2024-0{number}-{day}" for day in days]
        return table(number).assign(id=range(80), line=np.arange(80) + 500 * number, sold=dates, month=name)

    samples = month(1, "January"), month(2, "February")
    found = mmd(*samples)
    assert (set(columns(found)), found["significant"]) == ({"v0", "v1", "v2", "shop"}, False)
    assert "'sold', which is the time of each row" in " ".join(found["warnings"])
    assert significant(mmd(*samples, overrides={"dataset.keep": ["sold"]})) == {"sold"}


@pytest.mark.parametrize("name", ["time", "response_time"])
def test_a_sorted_duration_is_no_time_order(name):
    durations = np.sort(np.random.default_rng(0).exponential(size=(2, 80)))
    found = mmd(table(0).assign(**{name: durations[0]}), table(1).assign(**{name: 9 + durations[1]}))
    assert (significant(found), found["permuted"]["unit"]) == ({name}, "rows")


def test_rows_in_time_order_are_permuted_in_blocks():
    days = pd.date_range("2024-01-01", periods=160)
    samples = table(0).assign(date=days[:80]), table(1).assign(date=days[80:])
    result = kernelcli.mmd(*samples, permutations=99)
    assert result.document["permuted"] == {"unit": "blocks", "count": 20, "time_column": "date"}
    assert "in order of 'date', so blocks of 8 rows" in str(result)
    assert "were permuted singly" in str(kernelcli.mmd(*samples, permutations=99, block=1))
    shuffled = [one.sample(frac=1, random_state=0) for one in samples]
    assert mmd(*shuffled)["permuted"]["unit"] == "rows"
    assert mmd(*shuffled, overrides={"dataset.order": "date"})["permuted"]["count"] == 20


def test_a_target_may_be_in_only_one_sample():
    plain = mmd(table(0), table(1))
    last, middle = table(0).assign(price=1.5), table(0)
    middle.insert(1, "price", range(0, 240, 3))
    guessed = mmd(last, table(1))
    assert "taken as the target" in guessed["warnings"][0]
    for found in (
        guessed,
        mmd(middle, table(1), target="price"),
        mmd(table(0), table(1).assign(price=2), target="price"),
    ):
        assert found["statistic"] == approx(plain["statistic"])
    with pytest.raises(InputError, match="only data has 'price'; rename them, name a target with --target"):
        mmd(middle, table(1))


def test_files_without_a_header_are_matched_by_position(cli):
    labelled = table(0)
    labelled.insert(0, "label", np.arange(80) % 2)
    labelled.to_csv("a.csv", index=False, header=False)
    table(1).to_csv("b.csv", index=False, header=False)
    assert mmd("a.csv", "b.csv", target=1)["statistic"] == approx(mmd(table(0), table(1))["statistic"])


def test_sparse_files_of_different_widths(cli):
    x = random_array((60, 3000), density=0.02, rng=0).toarray()
    x[:30, 2000:] = 0
    dump_svmlight_file(x[:30], np.ones(30), "a.svm", zero_based=False)
    dump_svmlight_file(x[30:], np.ones(30), "b.svm", zero_based=False)
    found = mmd("a.svm", "b.svm", kernel="linear", scale="none")
    assert found["statistic"] == approx(naive_mmd(x @ x.T, np.arange(60) < 30))
    assert "Rows the most typical" in cli.ok("mmd a.svm b.svm --kernel linear")


def test_one_file_is_split_by_a_column_and_keeps_its_row_numbers(cli):
    frame = table(0).assign(arm=["b", "a", None, "a"] * 20)
    frame.to_csv("trial.csv", index=False)
    found = cli.json("mmd trial.csv --by arm --gamma 0.5")
    parts = (frame[frame["arm"] == name].drop(columns="arm") for name in "ab")
    assert found["statistic"] == approx(mmd(*parts, gamma=0.5)["statistic"])
    assert found["samples"] == [{"name": "a", "n_rows": 40}, {"name": "b", "n_rows": 20}]
    assert all(frame["arm"][one["row"] - 1] == one["sample"] for one in found["witness"])
    assert "dropped 20 rows" in found["warnings"][0]


def test_a_precomputed_matrix_is_split_by_its_labels():
    x = np.random.default_rng(0).normal(size=(20, 2))
    found = mmd((x @ x.T, np.arange(20) < 8), by="y", kernel="precomputed")
    assert found["statistic"] == approx(naive_mmd(x @ x.T, np.arange(20) < 8))


def test_a_saved_config_gives_the_samples_the_columns_and_the_kernel(cli):
    for name, seed in (("a", 0), ("b", 1), ("c", 2)):
        table(seed).to_csv(f"{name}.csv", index=False)
    cli.ok("sweep --dataset a.csv --test b.csv --target shop --grid kernel.gamma=0.25 --cv 2 --out job.yaml")
    found = cli.json("mmd job.yaml")
    assert (found["kernel"], set(columns(found)), found["warnings"]) == (
        "rbf(gamma=0.25)",
        {"v0", "v1", "v2", "shop"},
        [],
    )
    assert [one["name"] for one in cli.json("mmd job.yaml c.csv")["samples"]] == ["a.csv", "c.csv"]
    assert [one["name"] for one in cli.json("mmd b.csv c.csv --config job.yaml")["samples"]] == [
        "b.csv",
        "c.csv",
    ]


def test_a_configs_kernel_can_be_removed_if_it_misses_a_column(cli):
    table(0).to_csv("a.csv", index=False)
    table(1).assign(v1=3).to_csv("b.csv", index=False)
    Path("job.yaml").write_text("dataset: a.csv\nkernel: rbf(gamma=1e6)\n")
    assert "misses what the test of 'v1' alone finds" in cli.ok("mmd job.yaml b.csv")
    assert cli.json("mmd job.yaml b.csv --set kernel=null") == cli.json("mmd a.csv b.csv")


def test_a_configs_log_target_is_only_for_training(cli):
    table(0).to_csv("a.csv", index=False)
    table(1).to_csv("b.csv", index=False)
    Path("job.yaml").write_text("dataset: {train: a.csv, target_transform: log}\n")
    assert cli.json("mmd job.yaml b.csv") == cli.json("mmd a.csv b.csv")
    assert "has no effect" in cli.error("mmd a.csv b.csv --set dataset.target_transform=log")


def test_a_significant_result_can_fail_after_it_is_printed_and_drawn(cli):
    table(0).to_csv("a.csv", index=False)
    table(1).to_csv("b.csv", index=False)
    table(1).assign(v1=3).to_csv("c.csv", index=False)
    assert cli("mmd a.csv b.csv --fail-if-significant").code == cli("mmd a.csv c.csv").code == 0
    ran = cli("mmd a.csv c.csv --fail-if-significant --get columns.0.column --plot drift.png")
    assert (ran.code, ran.out, Path("drift.png").exists()) == (4, "v1\n", True)
    with pytest.raises(kernelcli.SignificantError) as raised:
        kernelcli.mmd("a.csv", "c.csv", fail_if_significant=True)
    assert raised.value.result.document["significant"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a.csv other.csv", "the columns do not match: only a.csv has 'v0', and only other.csv has 'w'"),
        ("a.csv one.csv", "the sample 'one.csv' has 1 row"),
        ("same.csv same.csv", "the columns are constant"),
        ("a.csv bad.csv", "bad.csv, line 4 (row 3), column 'v0'"),
        ("a.csv", "there is only one sample"),
        ("a.csv a.csv --by shop", "--by: splits one file"),
        (
            "a.csv --by v0",
            "two samples need exactly 2; to test whether the rows depend on it, use `kernelcli hsic",
        ),
        ("a.csv --by shp", "did you mean 'shop'"),
        ("a.csv --by shop --group shop", "is a single group"),
        ("a.csv a.csv --gamma learn", "would make their p-value too small"),
        ("a.csv a.csv --alpha 5", "--alpha: expected a number between 0 and 1"),
        ("a.csv a.csv --permutations 9 --fail-if-significant", "p is never below 0.05"),
        ("a.csv a.csv --set model.C=1", "has no effect"),
    ],
)
def test_errors(cli, line, message):
    files = {
        "a": table(0),
        "other": table(1).rename(columns={"v0": "w"}),
        "one": table(1, 1),
        "same": pd.DataFrame({"a": [1.5] * 5, "b": "x"}),
        "bad": table(1)
        .astype({"v0": str})
        .assign(v0=lambda frame: frame["v0"].mask(frame.index == 2, "oops")),
    }
    for name, frame in files.items():
        frame.to_csv(f"{name}.csv", index=False)
    assert message in cli.error(f"mmd {line}")


@pytest.mark.parametrize("form", ["pair", "libsvm", "named", "headerless", "label files"])
def test_a_change_in_the_share_of_a_class_is_found(cli, form):
    x = np.random.default_rng(0).normal(size=(2, 100, 3)).round(3)
    y = [(np.arange(100) < count).astype(int) for count in (50, 10)]
    samples, options = ["a", "b"], {}
    for name, rows, labels in zip(samples, x, y, strict=True):
        frame = pd.DataFrame(rows, columns=list("uvw"))
        if form == "libsvm":
            dump_svmlight_file(rows, labels, name, zero_based=False)
        elif form == "label files":
            frame.to_csv(name, index=False)
            np.savetxt(f"{name}.txt", labels, "%d")
            options = {"overrides": {"dataset.labels": "a.txt", "dataset.test_labels": "b.txt"}}
        elif form != "pair":
            frame.assign(sick=labels).to_csv(name, index=False, header=form == "named")
            options = {"target": "sick" if form == "named" else 4}
    samples = list(zip(x, y, strict=True)) if form == "pair" else samples
    result = kernelcli.mmd(*samples, permutations=199, **options)
    assert (result.document["significant"], result.document["kernel_p_value"] > 0.05) == (True, True)
    assert re.search(r"50.0% 1 +10.0% 1", str(result))


def test_a_numeric_target_is_compared_unless_it_is_ignored_or_unknown():
    first, second = table(0), table(1).assign(v2=lambda frame: frame["v2"] + 2)
    assert significant(mmd(first, second, target="v2")) == {"v2"}
    assert "v2" not in columns(mmd(first, second, overrides={"dataset.ignore": ["v2"]}))
    for unknown in (0.0, np.nan):
        found = mmd(first, second.assign(v2=unknown), target="v2")
        assert ("v2" in columns(found), "is not compared" in found["warnings"][0]) == (False, True)


def test_true_and_false_in_one_file_equal_one_and_zero_in_the_other(cli):
    paid = np.arange(80) % 3 == 0
    table(0).assign(paid=paid).to_csv("a.csv", index=False)
    table(1).assign(paid=paid).to_csv("b.csv", index=False)
    table(1).assign(paid=paid.astype(int)).to_csv("c.csv", index=False)
    assert not mmd("a.csv", "b.csv")["significant"]
    assert not mmd("a.csv", "c.csv")["significant"]


def test_serial_numbers_with_gaps_are_left_out(cli):
    serials = np.random.default_rng(0).integers(1, 9, 160).cumsum()
    table(0).assign(ref=serials[:80]).to_csv("a.csv", index=False)
    table(1).assign(ref=serials[80:]).to_csv("b.csv", index=False)
    table(1).assign(ref=np.random.default_rng(0).permutation(serials[80:])).to_csv("c.csv", index=False)
    assert "'ref', which is a row number" in mmd("a.csv", "b.csv")["warnings"][0]
    assert significant(mmd("a.csv", "c.csv")) == {"ref"}


def test_copies_of_a_row_are_permuted_together():
    samples = [pd.concat([table(seed, 30)] * 4, ignore_index=True) for seed in (0, 1)]
    found = mmd(*samples)
    assert (found["significant"], found["permuted"]["count"]) == (False, 60)
    assert "180 rows repeat" in found["warnings"][0]
    assert mmd(*samples, block=1)["significant"]
    assert mmd(samples[0], samples[1].assign(v0=samples[1]["v0"] + 2))["significant"]
    dependence = kernelcli.hsic(samples[0], target="v0", permutations=199).document
    assert (dependence["significant"], dependence["permuted"]["count"]) == (False, 30)


def test_ties_and_a_stuck_sensor_are_not_taken_for_copies():
    towns = [{"town": [f"town {first + at % 20}" for at in range(100)]} for first in (0, 20)]
    stuck = table(1).iloc[[*range(50), *[50] * 30]]
    for found in (mmd(*towns), mmd(table(0), stuck)):
        assert (found["significant"], found["permuted"]["unit"]) == (True, "rows")


def test_weights_that_a_file_declares_get_a_warning(cli):
    rows = "".join(f"{at * 7 % 11}.5,{at % 2},{{{1 + at % 3}}}\n" for at in range(12))
    Path("a.arff").write_text(f"@relation r\n@attribute v numeric\n@attribute c {{0,1}}\n@data\n{rows}")
    for line in ("mmd a.arff a.arff", "mmd a.arff --by c", "hsic a.arff"):
        assert "row weights are not used" in cli.json(line)["warnings"][0]


def test_an_identifier_that_repeats_is_left_out_unless_it_gives_the_groups():
    samples = [table(seed).assign(customer_id=np.arange(80) * 7 % 40 + 100 * seed) for seed in (0, 1)]
    found, grouped = mmd(*samples), mmd(*samples, group="customer_id")
    assert (found["significant"], "name it with --group" in found["warnings"][0]) == (False, True)
    assert (grouped["permuted"]["count"], grouped["warnings"]) == (80, [])
