import shutil
from pathlib import Path

import pytest
import yaml

DATA = Path(__file__).parents[2] / "data"


def test_a_messy_table_gets_a_config_that_runs_from_another_folder(cli, tmp_path):
    (tmp_path / "job").mkdir()
    shutil.copy(DATA / "pumps.csv", "job")
    cli.ok("init job/pumps.csv --out job/c.yaml")
    written = yaml.safe_load(Path("job/c.yaml").read_text())
    assert written["dataset"] == {
        "train": "pumps.csv",
        "target": "state",
        "ignore": ["pump_id"],
        "scale": "standard",
        "missing": "impute",
    }
    assert cli.json("train job/c.yaml")["metrics"]["cv"]["accuracy"] > 0.8
    assert "exists" in cli.error("init job/pumps.csv --out job/c.yaml")


@pytest.mark.parametrize(
    "source", ["", "xor", str(DATA / "topics.libsvm"), f"{DATA}/pumps.csv --target seal"]
)
def test_what_it_prints_runs(cli, source):
    Path("c.yaml").write_text(cli.ok(f"init {source}"))
    assert cli.json("train c.yaml")["solver"]["status"] == "converged"


def test_awkward_names_are_quoted(cli):
    Path("a: b.csv").write_text("size,#kind: [x]\n" + "".join(f"{n},{'pq'[n > 4]}\n" for n in range(10)))
    cli.ok("init 'a: b.csv' --out c.yaml")
    assert cli.json("train c.yaml")["dataset"]["target"] == "#kind: [x]"
