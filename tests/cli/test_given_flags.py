"""A flag that is given is used or refused."""

from pathlib import Path

import pytest

from kernelcli.cli.app import COMMANDS
from kernelcli.cli.command import NUMBER_FLAGS, load_command

ARGUMENTS = {"predict": "m d", "convert": "a b", "report": "j"}
SWEEP = "sweep --dataset iris --cv 2"


@pytest.mark.parametrize("name", COMMANDS)
def test_every_single_option_but_a_number_refuses_a_second_value(cli, name):
    for option in load_command(name).params:
        if option.param_type_name != "option" or option.is_flag or option.multiple:
            continue
        if option.opts[0] not in NUMBER_FLAGS:
            first, second = getattr(option.type, "choices", "12")[:2]
            line = f"{name} {ARGUMENTS.get(name, '')} {option.opts[0]} {first} {option.opts[-1]}={second}"
            assert f"is given both '{first}' and '{second}'" in cli.error(line)


@pytest.mark.parametrize("flag", ["--dataset", "--target", "--kernel"])
def test_train_refuses_two_values(cli, flag):
    assert f"{flag}: takes one value" in cli.error(f"train {flag} a {flag} b")


def test_a_number_overrides_and_the_same_value_is_harmless(cli):
    found = cli.json("train --dataset xor --dataset=xor --C 1 --C 3 --seed 1 --seed 2 --format JSON")
    assert (found["config"]["model"]["C"], found["config"]["seed"], found["warnings"]) == (3, 2, [])


def test_a_value_that_looks_like_a_flag_is_no_repeat(cli):
    cli.ok("train --dataset xor --save --dataset")
    assert Path("--dataset").exists()


def test_repeated_kernels_and_models_are_axes_of_a_sweep(cli):
    kernels = (
        "--kernel linear --kernel 'poly(degree=2, coef0=1)' --kernel '{type: rbf, gamma: 1}' --kernel linear"
    )
    found = cli.json(f"{SWEEP} {kernels} --model svc --model logistic --grid model.C=1,10")
    assert len(found["cells"]) == 12
    axis = cli.json(f"{SWEEP} --grid kernel=linear,rbf --C 3")["cells"]
    repeated = cli.json(f"{SWEEP} --kernel linear --kernel rbf --C 3")["cells"]
    assert [(one["params"], one["score"]) for one in repeated] == [
        (one["params"], one["score"]) for one in axis
    ]
    assert cli.json(f"{SWEEP} --kernel linear --kernel linear")["n_computed"] == 11  # The default grid.
    assert "also given by --kernel" in cli.error(f"{SWEEP} --kernel linear --kernel rbf --grid kernel=poly")
    assert cli.error(f"{SWEEP} --kernel linear --kernel rfb").startswith("error: --kernel")


@pytest.mark.parametrize(
    ("command", "flag"),
    [
        ("train --dataset xor", "--no-header"),
        ("train --dataset xor --format csv", "--get solver.status"),
        ("train --dataset xor --format csv", "--support-vectors 2"),
        ("train --dataset xor", "--set sweep.samples=3"),
        ("train --dataset sine --interval 0.9", "--cv none"),
        ("sweep --dataset iris --cv none", "--save m"),
        (SWEEP, "--retry"),
        (SWEEP, "--set compare.inner_folds=3"),
        (f"{SWEEP} --format csv", "--show 3"),
        ("compare --dataset iris", "--retry"),
        ("compare --dataset iris", "--set sweep.nested=3"),
        ("compare --dataset iris", "--set dataset.test=iris"),
        ("compare --dataset iris --set sweep=none", "--set compare.inner_folds=3"),
        ("report j --format json", "--show 3"),
        ("report j --get cells", "--show 3"),
        ("gram", "--cv 2"),
        ("gram", "--metric f1"),
        ("gram", "--model ridge"),
        ("gram", "--part test"),
        ("gram --out K.npy", "--no-header"),
        ("gram --dataset iris --target none", "--sort"),
        ("features", "--test xor"),
        ("features", "--cv 2"),
        ("features", "--set approximation.rank=2"),
        ("features --kernel poly", "--order 3"),
        ("features --rows 5 --columns 2", "--dataset iris"),
        ("features --rows 5 --columns 2", "--show 2"),
        ("explain --row 1", "--test xor"),
        ("explain --row 1", "--cv 2"),
        ("explain --row 1", "--metric f1"),
        ("explain m --point 1,1", "--dataset xor"),
        ("importance --dataset iris --test iris", "--cv 3"),
        ("importance --dataset iris", "--cv none"),
        ("importance --dataset iris --format csv", "--show 1"),
        ("importance m xor", "--dataset iris"),
        ("predict m xor --format json", "--show 1"),
        ("predict m xor --out p.json", "--no-header"),
        ("init wine", "--schema"),
        ("info", "--no-header"),
    ],
)
def test_a_flag_with_no_effect_is_refused(cli, command, flag):
    cli.ok("train --dataset xor --save m --journal j")
    assert cli.error(f"{command} {flag}").splitlines()[-1].startswith(f"error: {flag.split()[0]}")


def test_a_config_may_hold_keys_for_other_commands(cli):
    Path("c.yaml").write_text(
        "dataset: {train: iris, test: iris}\nmodel: {C: 2}\ncv: 3\nsweep: {samples: 2}\n"
    )
    for command in ("gram", "features", "explain --row 1", "importance", "train"):
        assert cli.json(f"{command} c.yaml")["warnings"] == []


def test_flags_pass_where_they_have_a_use(cli):
    cli.ok("train --dataset iris --cv 2 --out-of-fold o.csv --no-header --save m")
    assert Path("o.csv").read_text().startswith("1,")
    cli.ok("predict m iris --show all --format csv")
    cli.ok("predict m iris --show 0 --get metrics.accuracy")
    cli.ok("gram --dataset sine --set dataset.rows=20 --gamma learn --model gp")
    cli.ok("explain --dataset moons --row 1 --set model.threshold=auto --metric f1")


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("train --dataset sine --model pca --verify", "--verify does not apply to the pca model"),
        ("gram --C 3", "--C is ignored"),
        ("gram --dataset iris --set dataset.train=xor", "replaces what --dataset gave"),
        (
            "gram --dataset iris --set dataset.ignore=1 --set dataset.ignore=2",
            "what --set dataset.ignore gave",
        ),
        ("gram --dataset iris --test iris --set dataset.test_size=0.5", "replaces what --test gave"),
        ("train --dataset iris --cv none --set cv.repeats=2", "replaces what --cv gave"),
        ("gram --gamma 2 --set kernel=linear", "replaces what --gamma gave"),
    ],
)
def test_a_flag_that_a_loop_or_a_later_set_may_pass_over_is_named(cli, command, words):
    assert any(words in warning for warning in cli.json(command)["warnings"])
