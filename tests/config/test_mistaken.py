import json
from pathlib import Path

import numpy as np


def test_another_file_given_as_the_config_is_named(cli):
    result = cli.ok("train --dataset xor --save m --journal runs --format json")
    Path("result").write_text(result)
    Path("sorted").write_text(json.dumps(json.loads(result), sort_keys=True))
    np.savez("rows.npz", X=np.eye(2))
    cli.ok("convert m for_libsvm")
    for name, words in {
        "m": "is a saved model, not a config; run `kernelcli predict m DATA`",
        "result": "jq .config result | kernelcli train -",
        "sorted": "is the JSON result of a kernelcli command",
        "runs": "is a journal, not a config; run `kernelcli report runs`",
        "rows.npz": "write --dataset rows.npz",
        "for_libsvm": "kernelcli convert for_libsvm",
    }.items():
        assert words in cli.error(f"train {name}")
    assert "is a saved model, not data" in cli.error("train --dataset m")


def test_the_config_in_a_result_runs(cli):
    first = cli.json("train --dataset xor")
    Path("again").write_text(json.dumps(first["config"]))
    assert cli.json("train again")["metrics"] == first["metrics"]
