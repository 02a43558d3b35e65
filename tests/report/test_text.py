from kernelcli.report.naming import metric_title, target_text, value_text
from kernelcli.report.text import big, count, fixed, number, safe, seconds, shorten


def test_numbers():
    assert [number(value) for value in (None, -0.0, 1 / 3, 1e-9)] == ["-", "0", "0.333333", "1e-09"]
    assert [fixed(value) for value in (None, 0, 0.5, 2e-5, 123456)] == [
        "-",
        "0.0000",
        "0.5000",
        "2e-05",
        "1.235e+05",
    ]
    assert [seconds(value) for value in (0.0123, 0.9996, 1234.0)] == ["12.3 ms", "1 s", "1,234 s"]
    assert (big(1234), big(25 * 10**400)) == ("1,234", "2.5e401")
    assert (count(1, "row"), count(2, "class", "classes")) == ("1 row", "2 classes")


def test_users_text_cannot_repaint_a_terminal():
    assert safe("é\x1b[2J\u202e") == "é\\x1b[2J\\u202e"
    assert shorten("versicolor", 6) == "versi…"


def test_wording():
    assert value_text({"a": [1, 0.5], "b": True}) == "{a: [1, 0.5], b: true}"
    assert [target_text(value) for value in ("no", 2.0, [1.0, 0.5], None)] == ["no", "2", "1, 0.5", "-"]
    assert (metric_title("r2"), metric_title("balanced_accuracy")) == ("R²", "balanced accuracy")
