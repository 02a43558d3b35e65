import os

import pytest

from kernelcli.results.data_sets import distinct_names


@pytest.mark.parametrize(
    ("files", "names"),
    [
        (["/a/x.csv", "/b/y.csv", "iris"], ["x.csv", "y.csv", "iris"]),
        (["/a/b/x.csv", "/a/c/d/x.csv", "/a/x.csv"], ["b/x.csv", "d/x.csv", "a/x.csv"]),
        (["/home/ann/trial/x.csv", "/mnt/lab/2020/x.csv"], ["trial/x.csv", "2020/x.csv"]),
        (["/a/d/x.csv", "/b/d/x.csv"], ["a/d/x.csv", "b/d/x.csv"]),
        pytest.param(
            [r"C:\a\x.csv", r"D:\a\x.csv"],
            ["C:/a/x.csv", "D:/a/x.csv"],
            marks=pytest.mark.skipif(os.name != "nt", reason="only Windows has drives"),
        ),
    ],
)
def test_files_of_one_name_are_told_apart_by_their_folders(files, names):
    assert distinct_names([{"train": file} for file in files]) == names
