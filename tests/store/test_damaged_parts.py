"""A model file whose lists do not agree with the rest gets one error from every command."""

import json
import zipfile

import pytest

COMMANDS = [
    "info damaged",
    "predict damaged points.csv",
    "explain damaged --point 1",
    "importance damaged points.csv",
    "convert damaged theirs --to libsvm",
]


@pytest.mark.parametrize(
    ("model", "damage"),
    [
        *(
            (model, lambda h: h["parts"].clear())
            for model in ("svc", "svr", "logistic", "gp", "pca", "one_class")
        ),
        ("svr", lambda h: h["parts"].extend(h["parts"])),
        ("svc", lambda h: h["parts"][0].update(classes=[0, 7])),
        ("svc", lambda h: h["parts"][1].update(classes=None)),
        ("logistic", lambda h: h["parts"][0].update(classes=[0, 1])),
        ("svr", lambda h: h["layout"].update(classes=[])),
        ("svr", lambda h: h["preprocessing"].update(low=[])),
        ("svr", lambda h: h["preprocessing"].update(high=h["coefficients"])),
    ],
)
def test_every_command_calls_it_damaged(cli, model, damage):
    cli.train(range(9), [1, 2, 3, 1, 1, 2, 2, 3, 3], f"--model {model}")
    with zipfile.ZipFile("m") as whole, zipfile.ZipFile("damaged", "w") as damaged:
        header = json.loads(whole.read("model.json"))
        damage(header)
        damaged.writestr("model.json", json.dumps(header))
        for name in whole.namelist()[1:]:
            damaged.writestr(name, whole.read(name))
    for command in COMMANDS:
        shown = cli.error(command)
        assert shown.startswith("error: damaged: the model file is damaged")
        assert shown.count("\n") == 1
