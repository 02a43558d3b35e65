def test_spaces_in_values_and_flags_may_be_escaped(read):
    data = read(
        "thal\tage\tstate\n"
        "normal fixed\\ defect\tc\tvery\\ ill well\n"
        "\tnote=in\\ years\tclass\n"
        "normal\t63\twell\nfixed defect\t67\tvery ill\nnormal\t41\twell\n"
    )
    assert data.train.classes == ["very ill", "well"]
    assert data.train.raw_points(slice(None)) == [["normal", 63], ["fixed defect", 67], ["normal", 41]]
