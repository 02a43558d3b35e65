"""Whole processes, from file to accuracy, beside bare imports, scikit-learn and LIBSVM's tools.

python benchmarks/processes.py [--a9a]
"""

import gzip
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

from common import KERNELCLI, compile_package, data_file, run_process

SKLEARN_SCRIPT = """
import sys
from sklearn.datasets import load_svmlight_file
from sklearn.svm import SVC
x, y = load_svmlight_file(sys.argv[1])
print(SVC(gamma=1 / 13).fit(x.toarray(), y).score(x.toarray(), y))
"""


def heart_scale(folder):
    heart = data_file("heart_scale")
    commands = {
        "kernelcli train": [KERNELCLI, "train", "--dataset", heart, "--gamma", "1/13"],
        "bare imports": [sys.executable, "-c", "import numpy, rich.table, yaml"],
        "scikit-learn script": [sys.executable, "-c", SKLEARN_SCRIPT, heart],
    }
    if shutil.which("svm-train"):
        commands["svm-train"] = ["svm-train", "-q", heart, folder / "heart.model"]
    rounds = [{name: run_process(*command)[0] for name, command in commands.items()} for _ in range(15)]
    print("heart_scale, the median of 15 interleaved runs")
    medians = {name: median(times[name] for times in rounds) for name in commands}
    for name, seconds in medians.items():
        print(
            f"  {name:22}{seconds:8.3f} s  kernelcli takes {medians['kernelcli train'] / seconds:.2f}x this"
        )


def a9a(folder):
    train, test = folder / "a9a", folder / "a9a.t"
    for path in (train, test):
        path.write_bytes(gzip.decompress(Path(data_file(f"{path.name}.gz")).read_bytes()))
    command = (
        "train",
        "--dataset",
        train,
        "--test",
        test,
        "--gamma",
        "1/123",
        "--get",
        "metrics.test.accuracy",
    )
    own, _, accuracy = min(run_process(KERNELCLI, *command) for _ in range(3))
    fitting = run_process("svm-train", "-q", "-m", 4000, train, folder / "model")[0]
    predicting, _, said = run_process("svm-predict", test, folder / "model", folder / "out")
    print(f"a9a\n  kernelcli {own:.2f} s, accuracy {float(accuracy):.2%}")
    print(
        f"  svm-train + svm-predict {fitting + predicting:.1f} s, {said}: {(fitting + predicting) / own:.1f}x"
    )


if __name__ == "__main__":
    compile_package()
    with tempfile.TemporaryDirectory() as scratch:
        (a9a if "--a9a" in sys.argv else heart_scale)(Path(scratch))
