import re
from pathlib import Path

import pytest

from kernelcli.analyses.gram import GramStudy
from kernelcli.analyses.inputs import prepare_analysis
from kernelcli.config import Draft, KernelConfig
from kernelcli.system.errors import SettingError
from kernelcli.system.resources import Resources


@pytest.mark.parametrize("kernel", ["rbf", "rbf(gamma=learn)"])
def test_an_analysis_needs_no_model(kernel):
    tree = {"dataset": {"train": "wine"}, "kernel": kernel}
    study = GramStudy(KernelConfig.from_tree(tree), Resources(1))
    assert "model" not in study.config.tree()
    assert (study.corner(5) == GramStudy(Draft(tree).build(), Resources(1)).corner(5)).all()


def test_a_kernel_that_is_left_out_is_chosen_for_the_columns(tmp_path):
    path = tmp_path / "t.csv"
    lines = (f"the cat sat on mat number {n} all day,{'ab'[n % 2]}\n" for n in range(30))
    path.write_text("text,y\n" + "".join(lines))
    config, _, _ = prepare_analysis(KernelConfig.from_tree({"dataset": {"train": path}}), Resources(1))
    assert "words" in str(config.kernel)


def test_a_kernel_config_has_no_model_key():
    with pytest.raises(SettingError, match="model: unknown key"):
        KernelConfig.from_tree({"model": "svc"})


@pytest.mark.parametrize("command", ["gram --sort", "features --kernel poly"])
def test_a_regression_model_in_the_config_does_not_object_to_a_rare_class(cli, command):
    Path("t.csv").write_text("x,y\n" + "".join(f"{n % 7},{'bad' if n < 6 else 'good'}\n" for n in range(60)))
    Path("c.yaml").write_text("dataset: t.csv\nmodel: svr\n")
    assert cli.ok(f"{command} c.yaml") == cli.ok(f"{command} --dataset t.csv")


@pytest.mark.parametrize(
    ("command", "unused"),
    [
        ("gram", {"--C", "--cv", "--metric"}),
        ("features", {"--cv", "--metric", "--test"}),
        ("explain", {"--test"}),
    ],
)
def test_help_sets_apart_the_flags_that_have_no_effect(cli, command, unused):
    rest = cli.ok(f"{command} --help").partition("Only for other commands")[2]
    words = set(re.split("[╰└]", rest)[0].split())  # On Windows a panel may have square corners.
    assert {"--C", "--cv", "--metric", "--test"} & words == unused
