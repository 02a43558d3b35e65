import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy.sparse import csr_matrix
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

import kernelcli
from kernelcli import CustomKernel, InputError, KernelcliWarning, Linear, Rbf
from kernelcli.kernels import KINDS

ROOT = Path(__file__).parents[1]
X, Y = load_iris(return_X_y=True)


@pytest.fixture(autouse=True)
def _forget_custom_kernels():
    """Other tests go through every known kernel."""
    before = dict(KINDS)
    yield
    KINDS.clear()
    KINDS.update(before)


@pytest.fixture
def bell():
    class BellCurve(CustomKernel, frozen=True, kw_only=True):
        rate: float = 1.0

        def matrix(self, x, z):
            return np.exp(-self.rate * cdist(x, z, "sqeuclidean"))

    return BellCurve


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout


def test_the_import_loads_nothing_and_no_use_loads_scikit_learn():
    bare, used = python(
        "import sys, kernelcli; print(*sys.modules)\n"
        "from kernelcli import *\n"
        "from kernelcli.cli import app, convert\n"
        "train({'dataset': 'xor'}).document; print(*sys.modules)"
    ).splitlines()
    assert not [name for name in bare.split() if name.startswith(("kernelcli.", "numpy", "msgspec"))]
    assert "sklearn" not in used.split()


def test_every_public_name_exists_and_is_documented():
    page = (ROOT / "docs/python.md").read_text()
    for name in kernelcli.__all__:
        assert getattr(kernelcli, name).__name__ == name
        assert re.search(rf"`{name}[`(]", page), name
    assert not hasattr(kernelcli, "Svc")


def test_the_examples_in_the_docs_run(cli):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    names = {"__name__": __name__}
    exec("\n".join(blocks), names)
    assert names["search"].best_estimator_[-1].status_ == "converged"


@pytest.mark.filterwarnings("ignore::kernelcli.KernelcliWarning")
def test_the_document_is_that_of_the_command(cli):
    path = ROOT / "configs/pumps.yaml"
    result, printed = kernelcli.train(path, {"model.C": 3}), cli.json(f"train {path} --C 3")
    assert json.loads(json.dumps(result.document)) | {"seconds": 0} == printed | {"seconds": 0}
    assert (result.metrics, result.status) == (printed["metrics"], "converged")
    assert kernelcli.train(printed["config"]).metrics == printed["metrics"]


def test_arrays_train_and_predict_as_in_scikit_learn():
    config = {"dataset": {"x": X[50:], "y": Y[50:]}, "kernel": Rbf(gamma=9), "model": {"tol": 1e-8}}
    model = kernelcli.train(config, {"kernel.gamma": 0.5}, threads=1, memory="100MB").model
    peer = SVC(gamma=0.5, tol=1e-8).fit(X[50:], Y[50:])
    assert (model.type, model.kernel, model.classes) == ("svc", Rbf(gamma=0.5), ["1", "2"])
    for rows in (X, X.tolist(), csr_matrix(X)):
        found = pickle.loads(pickle.dumps(model)).predict(rows)
        assert found.decision == approx(peer.decision_function(X), abs=1e-5)
        assert found.values.tolist() == peer.predict(X).astype(str).tolist()


@pytest.mark.filterwarnings("ignore::kernelcli.KernelcliWarning")
def test_files_rows_and_named_columns_are_read_alike(cli):
    rows = [
        [n % 7, ["red", "blue"][n % 2], f"2024-01-{n + 1:02}", ["Yes ", "no"][n % 3 > 0]] for n in range(24)
    ]
    rows[5][0] = rows[6][1] = None
    names = ["size", "colour", "day", "label"]
    lines = (",".join("" if cell is None else str(cell) for cell in row) for row in [names, *rows])
    Path("a.csv").write_text("\n".join(lines))
    cli.ok("train --dataset a.csv --scale standard --model logistic --save m")
    expected, model = cli.json("predict m a.csv"), kernelcli.load(Path("m"))
    assert model.columns == names[:3]

    named = dict(reversed(list(zip(names, zip(*rows, strict=True), strict=True))))
    dated = named | {"day": np.array(named["day"], "datetime64[ns]")}
    for data in (Path("a.csv"), named, dated, [row[:3] for row in rows]):
        found = model.predict(data)
        assert found.values.tolist() == expected["predictions"]
        assert found.probabilities == approx(np.array(expected["probabilities"]))
        assert found.metrics == (None if isinstance(data, list) else expected["metrics"])


def test_a_saved_model_serves_the_command_line(cli):
    model = kernelcli.train({"dataset": "sine", "model": "gp"}).model
    model.save("m")
    expected, found = cli.predict("m", [0.5, 9]), model.predict([0.5, 9], std=True)
    assert found.values == approx(expected["predictions"])
    assert found.std == approx(expected["std"])


def test_predicting_leaves_the_array_as_it_was():
    rows = np.array([[np.inf, 3, 1.4, 0.2]])
    with pytest.warns(KernelcliWarning, match="imputed"):
        kernelcli.train({"dataset": "iris"}).model.predict(rows)
    assert rows[0, 0] == np.inf


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([1, 2, 3, 4], "takes rows of 4 values"),
        (np.ones((2, 5)), r"shape \(2, 5\)"),
        ([[1, 2, 3, 4], [1]], "differ in length"),
        (np.ones((0, 4)), "no rows"),
        ([[1, 2, "three", 4]], "row 1, column 3"),
        ({"a": [1], "b": [1, 2]}, "same length"),
        ({name: [1] for name in "abcd"}, "has no column"),
        ("absent.csv", "no such file"),
        (None, "takes rows"),
    ],
)
def test_bad_data_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        kernelcli.train({"dataset": "iris"}).model.predict(data)


def test_bad_settings_are_refused():
    with pytest.raises(InputError, match=r"model\.C: must be above 0"):
        kernelcli.train({"dataset": "xor"}, {"model.C": -1})
    with pytest.raises(InputError, match="a path or a dict"):
        kernelcli.train(["xor"])
    for limit in ({"threads": 0}, {"memory": 5}):
        with pytest.raises(InputError, match=next(iter(limit))):
            kernelcli.train({"dataset": "xor"}, **limit)


def test_a_fit_that_does_not_converge_warns_its_caller():
    with pytest.warns(KernelcliWarning, match="did not converge") as caught:
        result = kernelcli.train({"dataset": "moons", "model": {"max_iterations": 1}})
    assert result.status == "max_iterations"
    assert [(str(one.message), one.filename) for one in caught] == [(*result.document["warnings"], __file__)]


def test_operators_compose_kernels(bell):
    expected = (2 * rbf_kernel(X, X[:9], gamma=0.3) + X @ X[:9].T) * rbf_kernel(X, X[:9], gamma=0.1) ** 2
    assert ((2 * Rbf(gamma=0.3) + Linear()) * bell(rate=0.1) ** 2)(X, X[:9]) == approx(expected)


@pytest.mark.parametrize("machine", ["svc", "one_class", "ridge", "logistic", "pca", "svr", "gp"])
def test_a_custom_kernel_trains_saves_and_loads_like_its_built_in_twin(cli, bell, machine):
    def decisions(kernel):
        model = {"type": machine} | ({} if machine in ("ridge", "pca", "gp") else {"tol": 1e-9})
        config = {"dataset": {"x": X, "y": Y}, "kernel": kernelcli.Normalize(kernel=kernel + Linear())}
        kernelcli.train(config | {"model": model}).model.save("m")
        return kernelcli.load("m").predict(X + 0.1).decision

    assert decisions(bell(rate=0.7, columns=[1, 3])) == approx(
        decisions(Rbf(gamma=0.7, columns=[1, 3])), abs=1e-5
    )


def test_a_model_says_which_class_it_needs(cli, bell):
    kernelcli.train({"dataset": "xor", "kernel": "linear + 2 * bell_curve(rate=3)"}).model.save("m")
    del KINDS["bell_curve"]
    with pytest.raises(InputError, match=r"needs the kernel 'bell_curve'.*import the module"):
        kernelcli.load("m")
    Path("m").write_bytes(Path("m").read_bytes()[:200])
    with pytest.raises(InputError, match="damaged"):
        kernelcli.load("m")


def test_a_subclass_has_a_name_of_its_own(bell):
    class Wider(bell):
        pass

    assert str(Wider(rate=2)) == "wider(rate=2)"
    with pytest.raises(InputError, match="'gaussian' is a built-in kernel"):

        class Gaussian(CustomKernel):
            pass

    with pytest.raises(InputError, match="lower-case"):

        class Odd(CustomKernel):
            name = "Odd one"


@pytest.mark.parametrize(
    ("values", "message"),
    [(lambda x, z: z @ x.T, r"must give \(3, 2\)"), (lambda x, z: x @ z.T * np.nan, "gave NaN")],
)
def test_a_faulty_matrix_is_named(values, message):
    class Faulty(CustomKernel):
        def matrix(self, x, z):
            return values(x, z)

    with pytest.raises(InputError, match=message):
        Faulty()(X[:3], X[:2])
