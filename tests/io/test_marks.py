"""A lone `1,234` or `1.234`."""

import pytest

from novelstream.io.readers import Reader


def read(path, cells, separator=";", marks=None):
    path.write_text("".join(f"{cell}{separator}x\n" for cell in ["size", *cells]))
    reader = Reader(path)
    reader.share_marks({} if marks is None else marks)
    return reader.take()["size"].to_list(), reader.take_remarks()


@pytest.mark.parametrize("separator", ";\t|")
@pytest.mark.parametrize("cell", ["1.234", "1,234"])
@pytest.mark.parametrize("before", [2, 500])
def test_beside_whole_numbers_it_is_one(tmp_path, separator, cell, before):
    whole = list(range(400, 400 + before))
    assert read(tmp_path / "t", [*whole, cell], separator) == ([*whole, 1234], [])


def test_a_decimal_comma_may_show_late(tmp_path):
    values, remarks = read(tmp_path / "t", [0] * 500 + ["1,234", "0,5"], "\t")
    assert values[-2:] == [1.234, 0.5] and not remarks


def test_a_guess_is_said_and_kept_until_a_file_shows_otherwise(tmp_path):
    path, marks = tmp_path / "t", {}
    values, (remark,) = read(path, ["1.234", "2.500"], marks=marks)
    assert values == [1.234, 2.5] and "'1.234' is read as 1.234" in remark
    assert read(path, ["3.000"], marks=marks) == ([3], [])
    values, (remark,) = read(path, ["1.234", "0,5"], marks=marks)
    assert values == [1234, 0.5] and "has a decimal comma" in remark
