"""The model of an estimator that was fitted to a data frame knows its columns by name."""

import numpy as np
import pytest

import kernelcli
from kernelcli import estimators
from kernelcli.errors import InputError

pandas = pytest.importorskip("pandas")

RANDOM = np.random.default_rng(0)
FRAME = pandas.DataFrame(
    {"size": RANDOM.normal(size=40), "Size": RANDOM.normal(5, 1, 40), " is  new": RANDOM.random(40) > 0.5}
)
Y = pandas.Series((FRAME["size"] > 0).astype(int), name="sold")
NAMES = "SVC NuSVC KernelLogistic KernelRidgeClassifier SVR NuSVR KernelRidge GaussianProcess OneClassSVM KernelPCA"


@pytest.mark.parametrize("name", NAMES.split())
def test_columns_in_another_order_are_matched_by_name(cli, name):
    model = getattr(estimators, name)().fit(FRAME, Y).model_
    expected = model.predict(FRAME.to_numpy(float)).decision
    turned = FRAME[FRAME.columns[::-1]]
    assert model.columns == ["size", "Size", "is new"]
    assert model.predict(turned).decision == pytest.approx(expected)
    model.save("m")
    turned.to_csv("turned.csv", index=False)
    assert kernelcli.load("m").predict("turned.csv").decision == pytest.approx(expected)


def test_the_saved_model_finds_the_target_by_its_name(cli):
    fitted = estimators.SVC().fit(FRAME, Y)
    fitted.model_.save("m")
    FRAME.assign(sold=Y).iloc[:, ::-1].to_csv("turned.csv", index=False)
    assert cli.json("predict m turned.csv")["metrics"]["accuracy"] == fitted.score(FRAME, Y)


def test_a_missing_column_is_refused_and_a_later_fit_to_an_array_forgets_the_names():
    fitted = estimators.SVC().fit(FRAME, Y)
    with pytest.raises(InputError, match="has no column 'is new'"):
        fitted.model_.predict(FRAME.rename(columns={" is  new": "other"}))
    assert fitted.fit(FRAME.to_numpy(float), Y).model_.columns == ["x1", "x2", "x3"]


def test_numbers_are_names_too_but_no_row_of_data_is_taken_for_them(cli):
    frame = pandas.DataFrame([[0, 1], [3, 0], [0, 2], [4, 1]])
    fitted = estimators.SVC().fit(frame, [0, 1, 0, 1])
    expected = pytest.approx(fitted.decision_function(frame))
    assert fitted.model_.predict(frame[[1, 0]]).decision == expected
    frame.to_csv("bare.csv", index=False, header=False)
    assert fitted.model_.predict("bare.csv").decision == expected


def test_a_table_of_arrow_is_matched_by_name():
    table = pytest.importorskip("pyarrow").Table.from_pandas(FRAME.iloc[:, ::-1])
    fitted = estimators.SVC().fit(FRAME, Y)
    assert fitted.model_.predict(table).decision == pytest.approx(fitted.decision_function(FRAME))


def test_times_have_the_same_values_in_any_unit():
    waits = pandas.to_timedelta(np.arange(40) % 7, unit="s")
    days = pandas.date_range("2024-01-01", periods=40, tz="Europe/Paris")
    coarse, fine = (
        pandas.DataFrame({"wait": waits.as_unit(unit), "day": days.as_unit(unit)}) for unit in ("us", "ns")
    )
    fitted = estimators.SVC(gamma=0.1).fit(coarse, Y)
    expected = pytest.approx(fitted.decision_function(coarse))
    assert fitted.decision_function(fine) == expected
    assert fitted.model_.predict(fine).decision == expected
