"""The first command on public data, beside scikit-learn's untuned SVM."""

import pandas as pd
import pytest
from object_oracles import need_rdkit
from sklearn.compose import TransformedTargetRegressor, make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR

REGRESSIONS = [
    "College",
    "Computers",
    "SaratogaHouses",
    "abalone",
    "airfoil",
    "cal_housing",
    "cpu_act",
    "pol",
]
CLASSIFICATIONS = [
    "MagicTelescope", "OJ", "bank-marketing", "cmc", "eucalyptus", "phoneme", "qsar-biodeg", "segment", "spambase",
    "wall-robot-navigation",
]  # fmt: skip


def score_of_scikit_learn(train, test, is_regression):
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    model = TransformedTargetRegressor(SVR(), transformer=StandardScaler()) if is_regression else SVC()
    model = make_pipeline(columns, model).fit(train.drop(columns="target"), train["target"])
    x, y = test.drop(columns="target"), test["target"]
    if is_regression:
        return r2_score(y, model.predict(x))
    scores = model.decision_function(x)
    if scores.ndim == 1:
        return roc_auc_score(y, scores)
    return roc_auc_score(y.to_numpy()[:, None] == model.classes_, scores)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*REGRESSIONS, *CLASSIFICATIONS])
def test_the_defaults_match_an_svm_on_standardised_numbers(cli, public_data, name):
    train, test = (public_data / f"tables/{name}{part}.csv.gz" for part in ("", ".t"))
    result = cli.json(f"train --dataset {train} --test {test}")
    is_regression = name in REGRESSIONS
    assert result["config"]["model"]["type"] == ("svr" if is_regression else "svc")
    expected = score_of_scikit_learn(pd.read_csv(train), pd.read_csv(test), is_regression)
    found = result["metrics"]["test"]["r2" if is_regression else "roc_auc"]
    print(f"{name}: {found:.3f}, and scikit-learn {expected:.3f}")
    assert found >= expected - 0.02


@pytest.mark.slow
@pytest.mark.parametrize("name", ["heart_scale", "housing_scale", "a9a.gz", "w8a.gz", "reuters.gz"])
def test_scaled_and_sparse_libsvm_files_stay_as_they_are(cli, public_data, name):
    assert "scale: none" in cli.ok(f"init {public_data / name}")


def test_a_file_whose_class_comes_first_is_ambiguous(cli, public_data):
    path = public_data / "GunPoint_TRAIN.txt"
    for command in (f"train --dataset {path}", f"init {path}"):
        assert "column 1 looks like classes" in (message := cli.error(command))
        assert "--target 1" in message
    assert cli.json(f"train --dataset {path} --target 1")["dataset"]["classes"] == ["1", "2"]


@pytest.mark.slow
def test_smiles_beside_numbers_are_read(cli, public_data):
    need_rdkit()
    result = cli.json(f"train --dataset {public_data}/FreeSolv.csv --target expt --model gp")
    assert [term["type"] for term in result["config"]["kernel"]["terms"]] == ["morgan", "rbf"]


@pytest.mark.slow
@pytest.mark.parametrize("data", ["FreeSolv.csv --target expt", "ESOL.csv --target 9"])
def test_a_process_learns_its_noise_and_so_has_narrower_intervals(cli, public_data, data):
    need_rdkit()
    line = f"train --dataset {public_data}/{data} --model gp --kernel morgan --interval 0.9"
    learned, fixed = (cli.json(line + more)["metrics"]["cv"] for more in ("", " --set model.noise=0.01"))
    assert 0.88 < learned["coverage"] < 0.96
    assert learned["interval_width"] < fixed["interval_width"]
