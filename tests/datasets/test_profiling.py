from kernelcli.datasets import profile


def test_profile(write):
    found = profile(write("id,mass,hue,kind\n1,900,red,0\n2,,blue,1\n3,100,red,1\n"))
    assert (found.task, found.target, found.class_counts) == ("classification", "kind", {"0": 1, "1": 2})
    assert (found.n_rows, found.n_features, found.scale) == (3, 3, "standard")
    assert (list(found.left_out), found.categorical, found.with_gaps) == (["id"], ["hue"], ["mass"])
    assert profile("diabetes").task == "regression"
    assert profile("xor").scale == "none"
