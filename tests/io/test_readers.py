import datetime
import gzip
import json
import math
import os
import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from novelstream import Detector, InputError
from novelstream.io.readers import (
    Reader,
    json_lines,
    read_batches,
    read_table,
    source,
    split_labels,
)
from novelstream.io.records import as_json
from novelstream.tables.values import to_number
from tests.io.samples import CSV, FILES, LIBSVM, TABLE, workbook


@pytest.fixture
def saved(tmp_path):
    def save(contents):
        path = tmp_path / "input [1]"  # formats are told by content, and a name is not a pattern
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    return save


@pytest.fixture(params=[1 << 22, 9], ids=["whole", "trickled"])
def any_cut(request, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", request.param)


def records(batches):
    rows = (row for batch in batches for row in batch.to_dicts())
    return [{name: cell for name, cell in row.items() if cell is not None} for row in rows]


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_table(saved, any_cut, name):
    path = saved(FILES[name])
    assert read_table(path, text=["label"]).to_dicts() == TABLE.to_dicts()
    assert records(read_batches(path, text=["label"])) == records([TABLE])


SEMICOLONS = TABLE.write_csv(separator=";", decimal_comma=True)
SAVED_AS = {
    "windows": "\ufeff" + CSV.replace("\n", "\r\n"),
    "old mac": CSV.replace("\n", "\r"),
    "no last line end": CSV.rstrip(),
    "empty rows": CSV.replace("\n", "\n\n  \n,,,\n"),
    "all quoted": TABLE.write_csv(quote_style="always"),
    "padded": CSV.replace(",", ", ").replace(",  raw", ", raw"),
    "last separator": CSV.replace("\n", ",\n"),
    "last separator on rows only": CSV.replace("\n", ",\n").replace("label,", "label"),
    "decimal commas": SEMICOLONS,
    "grouped digits": SEMICOLONS.replace("1234,", "1.234,").replace("34000", "34.000"),
    "grouped by commas": CSV.replace("1234.25", '"1,234.25"').replace("34000", '"34,000"'),
    "accountancy": CSV.replace("-5", "(5)"),
    "missing word": CSV.replace("-5,", "-5,n/a"),
    "bars": TABLE.write_csv(separator="|"),
    "excel hint": "sep=;\n" + SEMICOLONS,
    "title": "Flows, March\n\n" + CSV,
    "padded title": "Flows,,,\nExported,2024-03-01,,\n,,,\n" + CSV,
    "title with a time": "Exported 12:30\n" + CSV,
    "ruled": CSV.replace("label\n", "label\n-,---,,\n"),
    "totals": CSV + "Total,35202,,\n",
    "comments": "# made by a script\n# size, rate and so on\n" + CSV,
    "annotations": "#group,false,false,true\n#datatype,long,double,string\n" + CSV,
    "repeated header": CSV.replace("-5,", "size,rate,kind,label\n-5,"),
    "reordered header": TABLE[:2].write_csv() + TABLE[2:, ::-1].write_csv(),
    "units": CSV.replace("0.5,", "$0.5,").replace("34000", "34 s").replace("1200", "1200ms"),
    "units and commas": SEMICOLONS.replace("0,5", "0,5 %").replace("1234,25", "1.234,25 €"),
    "letter case": CSV.replace("label", "LABEL"),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_csv_as_people_save_it(saved, name):
    path = saved(SAVED_AS[name])
    assert read_table(path, text=["label"]).to_dicts() == TABLE.to_dicts()
    reader = Reader(path, text=["label"])
    assert records([reader.take(1), *reader]) == records([TABLE])


@pytest.mark.parametrize(
    "name", ["windows", "empty rows", "all quoted", "title", "repeated header"]
)
def test_csv_cut_anywhere(saved, monkeypatch, name):
    for size in range(4, 12):
        monkeypatch.setattr(source, "BLOCK_BYTES", size)
        assert records(read_batches(saved(SAVED_AS[name]), text=["label"])) == records([TABLE])


def test_quotes(saved, any_cut):
    path = saved('a,b\n1,5" disk\n2,"two\r\n\nlines, ""quoted"""\n3,7" disk\n4,x^\n')
    expected = ['5" disk', 'two\n\nlines, "quoted"', '7" disk', "x^"]
    assert [row["b"] for row in records(read_batches(path))] == expected


def test_tsv_that_quotes_nothing(saved, any_cut):
    texts = ["plain", '"Yes" and "no"', '"Unclosed', 'he said "so"']
    path = saved("text\tb\n" + "".join(f"{text}\t1\n" for text in texts))
    assert [row["text"] for row in records(read_batches(path))] == texts


def test_text_that_starts_like_compressed_data(saved):
    assert read_table(saved("a,b\nx^2,1\n")).rows() == [("x^2", 1)]


@pytest.mark.parametrize(
    ("contents", "names", "rows"),
    [
        (" a,a ,a_2,b\n1,2,3,4\n", ["a", "a_3", "a_2", "b"], 1),
        (",a\n0,5\n1,6\n", ["column_1", "a"], 2),
        ("a,,c,d\n1,2,3,4\n5,6,7,8\n", ["a", "column_2", "c", "d"], 2),
        ("0,1,2,label\n5,3,4,x\n", ["0", "1", "2", "label"], 1),
        ("5.1,3.5,x\n4.9,3,y\n", ["column_1", "column_2", "column_3"], 2),
        ('text\nno comma\n"one, here"\n', ["text"], 2),
        ("*,^a.*$\nx,y\n", ["*_", "^a.*$_"], 1),
        ("a,b\n", ["a", "b"], 0),
    ],
)
def test_headers(saved, contents, names, rows):
    table = read_table(saved(contents))
    assert (table.columns, len(table)) == (names, rows)


def test_late_surprises(saved, any_cut):
    path = saved("a,b,c\n" + "1,1,1\n" * 30 + "1.5,Infinity,oops\n2,#DIV/0!,yes\n")
    reader = Reader(path, numbers=["C"])
    assert len(reader.take(10)) == 10
    assert records(reader)[-2:] == [{"a": 1.5, "b": math.inf}, {"a": 2, "C": 1}]
    assert (reader.unreadable["C"].count, reader.unreadable["C"].first) == (1, "oops")
    assert read_table(path)["c"][-3:].to_list() == ["1", "oops", "yes"]


def test_long_integers_stay_exact(saved):
    assert read_table(saved(f"id,b\n{2**60 + 1},TRUE\n2,false\n")).row(0) == (2**60 + 1, True)


def test_json_keys_come_and_go(saved, any_cut):
    path = saved('{"a": 1, "b": {"c": [1, "x"]}}\n\n{"a": Infinity, "d": true}\n')
    expected = [{"a": 1, "b.c": ["1", "x"]}, {"a": math.inf, "d": True}]
    assert records(read_batches(path)) == records([read_table(path)]) == expected


@pytest.mark.parametrize(
    "late",
    ['{"a": 1.5}', '{"a": "x", "b": null}', '{"c": 1}', '{"c" : 1}', '{"b": "\\":", "c": 1}'],
)
def test_json_that_surprises_after_regular_lines(saved, monkeypatch, late):
    lines = ['{"a": 1, "b": "text"}'] * 3 + [late]
    monkeypatch.setattr(source, "BLOCK_BYTES", len(lines[0]) + 1)
    expected = records([pl.DataFrame([json.loads(line)]) for line in lines])
    assert records(read_batches(saved("\n".join(lines)))) == expected


def test_a_key_may_hold_lists_in_one_batch_and_single_values_in_another(saved, any_cut):
    path = saved('{"a": "x"}\n{"a": ["y", "z"]}\n{"a": 2}\n{"b": 1}\n')
    assert read_table(path)["a"].to_list() == ["x", '["y", "z"]', "2", None]


@pytest.mark.parametrize(
    "page",
    [
        lambda rows: {"data": rows},
        lambda rows: {"count": 5, "page": 1, "results": rows},
        lambda rows: {"kind": "list", "nextPageToken": "x", "items": rows},
        lambda rows: {"took": 3, "hits": {"total": {"value": 5}, "hits": rows}},
    ],
)
@pytest.mark.parametrize(("indent", "between"), [(None, "\n"), (None, ""), (2, "\n")])
def test_pages_of_an_answer_give_their_records(saved, any_cut, page, indent, between):
    pages = [page([{"n": n} for n in part]) for part in ([0, 1], [2, 3], [4], [])]
    text = between.join(json.dumps(each, indent=indent) for each in pages)
    for whole in text, json.dumps(pages):
        assert read_table(saved(whole)).to_dicts() == [{"n": n} for n in range(5)]
    with pytest.raises(InputError, match="page 5 has no array"):
        read_table(saved(text + '\n{"error": "slow down"}'))


@pytest.mark.parametrize("indent", [None, 2])
def test_records_that_hold_an_array_of_objects_are_not_pages(saved, indent):
    orders = [{"id": n, "total": 9, "next_day": True, "items": [{"a": 1}] * 2} for n in range(3)]
    text = "\n".join(json.dumps(order, indent=indent) for order in orders)
    assert read_table(saved(text))["id"].to_list() == [0, 1, 2]


@pytest.mark.parametrize(
    ("beside", "sizes"),
    [
        (lambda n: {"status": "ok"}, [2, 1, 3, 2]),
        (lambda n: {"status": "ok"}, [1, 1, 1, 1]),
        (lambda n: {"status": ["paid", "open"][n % 2]}, [2, 2, 2, 2]),
        (lambda n: {"status": "ok", "total": 20 - n}, [2, 2, 2, 2]),
        (lambda n: {"start": 1_700_000_000 + 60 * n, "count": 2}, [2, 2, 2, 2]),
        (lambda n: {"page": f"/shop/{n}"}, [2, 2, 2, 2]),
        (lambda n: {"title": f"Book {n}", "total_pages": 300 + n}, [2, 2, 2, 2]),
        (lambda n: {"id": n, "cursor": f"c{n}"}, [2, 1, 3, 2]),
        (lambda n: {"id": n, "next": n + 1}, [1, 1, 1, 1]),
    ],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_rows_may_have_the_keys_of_a_page(saved, any_cut, beside, sizes, indent):
    rows = [beside(n) | {"items": [{"sku": n}] * size} for n, size in enumerate(sizes)]
    for text in "\n".join(json.dumps(row, indent=indent) for row in rows), json.dumps(rows):
        table = read_table(saved(text))
        assert table.drop("items").to_dicts() == [beside(n) for n in range(4)]


@pytest.mark.parametrize(
    ("beside", "sizes"),
    [
        (lambda n: {"status": "ok", "page": n + 1}, [2, 1, 3]),
        (lambda n: {"page": str(n + 1)}, [2, 2, 1]),
        (lambda n: {"page": n + 1.0}, [2, 2, 1]),
        (lambda n: {"query": "all", "offset": 2 * n}, [2, 2, 1]),
        (lambda n: {"NextToken": f"t{n}", "ResponseMetadata": {"RequestId": n}}, [2, 1, 3]),
        (lambda n: {"fetched": f"12:0{n}", "has_more": n < 2}, [2, 2, 1]),
    ],
)
def test_pages_are_known_by_how_they_follow_one_another(saved, any_cut, beside, sizes):
    pages = [beside(n) | {"items": [{"n": n}] * size} for n, size in enumerate(sizes)]
    table = read_table(saved("\n".join(map(json.dumps, pages))))
    assert table.shape == (sum(sizes), 1)


@pytest.mark.parametrize("lines", [1, 3])
def test_known_columns_tell_rows_from_pages_where_nothing_else_does(saved, lines):
    path = saved(f"{json.dumps({'status': 'ok', 'items': [{'sku': 1}, {'sku': 2}]})}\n" * lines)
    assert len(read_table(path, text=["status"])) == lines
    assert len(read_table(path, text=["sku"])) == 2 * lines
    if lines > 1:
        with pytest.raises(InputError, match="may be rows, or pages whose rows are in 'items'"):
            read_table(path)


@pytest.mark.parametrize("numbers", [[], ["n"]])
def test_a_rare_unit_leaves_the_other_spellings_as_they_are(saved, numbers):
    text = "n;m\n" + "".join(f"1.{n:03},5\u00a0Stk;0,5\n" for n in range(20)) + "1e3;1\n2 s;1\n"
    expected = [1000.5 + n for n in range(20)] + [1000, 2000]
    assert Reader(saved(text), numbers=numbers).take()["n"].to_list() == expected


def test_a_long_json_file_keeps_its_rows_and_line_numbers(saved):
    text = "".join(f'{{"row": {row}}}\n' for row in range(5000))
    assert read_table(saved(text))["row"].to_list() == list(range(5000))
    with pytest.raises(InputError, match="line 5,001: expected one JSON object"):
        read_table(saved(text + "{\n"))


def test_polars_reads_json_as_python_does(saved, monkeypatch):
    usual = {"n": 1, "at": "12:30", "id.x": 0.5, "o": {"p": {"q": True}, "r": "x"}, "l": ["t"]}
    cells = [None, 2, 2.5, "a", "", '":', "[a]", True, {}, {"z": 1}, {"r": 1}, [], [1], [["t"]]]
    cells += [["t", None], [{}], {"p": None}, {"p": 1}, 2**70, "\\ud800", "é"]
    odd = [{**usual, key: cell} for key in [*usual, "new", "o.s"] for cell in cells]
    styles = [(",", ":"), (", ", ": "), (",", " : "), (",", ":  ")]
    lines = [json.dumps(row, separators=styles[at % 4]) for at, row in enumerate([*odd, {}] * 3)]
    quick, real = [], json_lines._read_familiar

    def spy(*arguments):
        quick.append(frame := real(*arguments))
        return frame

    def read(path, reader):
        monkeypatch.setattr(json_lines, "_read_familiar", reader)
        rows = records(read_batches(path))
        return [{name: as_model_reads(cell) for name, cell in row.items()} for row in rows]

    def as_model_reads(cell):  # a batch's other cells decide whether a number comes as text
        return as_json(cell) if math.isnan(number := to_number(cell)) else number

    monkeypatch.setattr(source, "BLOCK_BYTES", 90)
    for line in lines:
        path = saved(f"{json.dumps(usual)}\n{line}\n")
        assert read(path, spy) == read(path, lambda *_: None), line
    assert sum(frame is not None for frame in quick) > len(lines) / 10


def test_json_is_counted_as_a_parser_would():
    rows = [{"a": n, "b": None, "c": {"d": ["x"] * n, "e": "1:2"}} for n in range(100)]
    for style in (",", ":"), (", ", ": "):
        data = "".join(f"{json.dumps(row, separators=style)}\n" for row in rows).encode()
        assert json_lines._count_written(np.frombuffer(data, np.uint8)) == (100, 400, 100, 100)


def test_endless_new_keys_make_small_batches(saved):
    path = saved("".join(json.dumps({"a": 1, f"key{row}": 2}) + "\n" for row in range(2000)))
    shapes = [batch.shape for batch in read_batches(path)]
    assert sum(rows for rows, _ in shapes) == 2000
    assert max(rows * columns for rows, columns in shapes) < 30_000


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        *{"1.2M": 1.2e6, "$3 M": 3e6, "-1,5M": -1.5e6, "950K": 9.5e5, "2.5B": 2.5e9}.items(),
        *{"12G": 12e9, "1.5T": 1.5e12, "2bn": 2e9, "512 B": 512, "1.2 m": 1.2}.items(),
        *{"1m30s": 9e4, "1h 2min 3.5s": 3_723_500, "2d4h": 187.2e6, "-1s500ms": -1500}.items(),
        *((name, None) for name in ("5G", "2B", "2m", "30s1m", "1m30", "M", "a1m30s")),
    ],
)
def test_magnitudes_and_durations_are_the_same_in_a_file_and_in_a_record(saved, cell, number):
    reader = Reader(saved(f'name,size\na,"{cell}"\nb,"{cell}"\n'), numbers=["size"])
    assert reader.take()["size"].to_list() == [number] * 2
    assert to_number(cell) == number or (number is None and math.isnan(to_number(cell)))


@pytest.mark.parametrize("form", ["{} mmHg", "{}m³/h", "NZ${}", "Rs. {}", "%{}", "$ ({})"])
@pytest.mark.parametrize("mark", ".,")
def test_any_unit_that_a_whole_column_shares_is_dropped(saved, form, mark):
    numbers = [row * 37 % 100 + 0.5 for row in range(100)]
    table = pl.DataFrame({"level": [form.format(n).replace(".5", f"{mark}5") for n in numbers]})
    table = table.with_columns(site=pl.lit("north"))
    numbers = [-n if "(" in form else n for n in numbers]
    path = saved(table.write_csv(separator=";"))
    assert read_table(path)["level"].to_list() == numbers
    assert Reader(path, numbers=["level"]).take(1)["level"].to_list() == numbers[:1]
    detector = Detector().fit(table)
    detector.process(table[:1])
    detector.process_one(table.row(1, named=True))
    assert [row["level"] for row in detector.recall([0, 1])] == numbers[:2]


@pytest.mark.parametrize(
    ("head", "names"),
    [(" load  free\n", ["load", "free"]), ("# by a script\n", ["column_1", "column_2"])],
)
def test_numbers_with_spaces_between_them(saved, any_cut, head, names):
    table = read_table(saved(head + "".join(f"{n:5}  {n / 4:.3e}\n" for n in range(9, 99))))
    assert (table.columns, table.rows()) == (names, [(n, n / 4) for n in range(9, 99)])


def test_a_column_of_token_sequences_is_not_split(saved, any_cut):
    assert read_table(saved("system calls\n3 5\n3 5 7\n5 3 3 1\n")).shape == (3, 1)


def test_zeek_types(saved):
    header = "#fields\tts\tok\ttags\n#types\ttime\tbool\tset[string]\n"
    assert read_table(saved(header + '1.5\tT\ta,"b\n')).rows() == [
        (datetime.datetime(1970, 1, 1, 0, 0, 1, 500_000), True, ["a", '"b'])
    ]


def test_zeek_escapes(saved):
    header = "#fields\turi\ttags\n#types\tstring\tvector[string]\n"
    path = saved(header + "\\x2d\t(empty)\ncaf\\xc3\\xa9\\xff\\\\x41\ta\\x2cb,c\n")
    assert read_table(path).rows() == [("-", []), ("café\\xff\\x41", ["a,b", "c"])]


def test_arff_values_may_be_apart_by_spaces_and_a_quoted_mark_is_a_value(saved):
    header = "@relation r\n@attribute a real\n@attribute b string\n@data\n"
    table = read_table(saved(header + "1 'x y'\n2\t'?' {3}\n?,?\n4,two words\n"))
    assert table.rows() == [(1, "x y"), (2, "?"), (None, None), (4, "two words")]


def test_libsvm_may_begin_with_rows_of_zeros(saved, any_cut):
    assert records(read_batches(saved("1\n-1 # none\n1 2:5\n")))[-1]["2"] == 5


@pytest.mark.parametrize(
    ("encoding", "towns"),
    [
        ("utf-16", ["Malmö", "東京"]),
        ("utf-16-be", ["Leeds", "York"]),
        ("cp1252", ["Besançon", "São Paulo"]),
        ("cp1252", ["12.5°C", "13°C"]),
        ("cp1250", ["Łódź", "Kraków"]),
        ("cp1251", ["Москва", "Казань"]),
        ("cp932", ["さいたま市", "東京都"]),
    ],
)
def test_encodings(saved, encoding, towns):
    text = "town,n\n" + "Rome,1\n" * 50_000 + "".join(f"{town},2\n" for town in towns)
    reader = Reader(saved(text.encode(encoding)))
    assert reader.take()["town"][-2:].to_list() == towns
    assert len(reader.take_remarks()) == encoding.startswith("cp")


@pytest.mark.parametrize("sign", "£¥€")
@pytest.mark.parametrize("shop", ["Leeds", "café"])
def test_prices_in_a_code_page_are_numbers(saved, sign, shop):
    text = "shop,price\n" + "".join(f"{shop},{sign}{n}.50\n" for n in range(60))
    assert read_table(saved(text.encode("cp1252"))).rows() == [(shop, n + 0.5) for n in range(60)]


def test_an_encoding_may_be_named(saved):
    path = saved("town,n\nMuğla,1\n".encode("cp1254"))
    assert read_table(path, encoding="windows-1254").rows() == [("Muğla", 1)]
    for name, cause in ("hex", "no encoding 'hex'"), ("utf-16", "is not utf-16"):
        with pytest.raises(InputError, match=cause):
            read_table(path, encoding=name)


@pytest.mark.parametrize(
    ("head", "row", "broken"),
    [
        ("a,b\n", "{},1", "1,2,3"),
        ("a,b\n", "{},1", '"open,2'),
        ("", '{{"a": {}}}', '{"a": }'),
        ("", "{} 1: 0.5 2:1", "1 2:x"),
        ("@relation r\n@attribute a real\n@attribute b real\n@data\n", "{},1", "'open,2"),
        ("@relation r\n@attribute a real\n@attribute b real\n@data\n", "{{0 {}}}", "{9 1}"),
        ("#fields\ta\tb\n#types\tint\tint\n", "{}\t1", "7"),
    ],
)
def test_reading_can_go_on_after_broken_lines(saved, head, row, broken):
    lines = [broken if number == 5 else row.format(number) for number in range(9)]
    reader, errors = Reader(saved(head + "\n".join(lines))), []
    reader.on_broken_line = errors.append
    assert reader.take()[:, 0].to_list() == [0, 1, 2, 3, 4, 6, 7, 8]
    assert [str(error).partition(":")[0] for error in errors] == [f"line {6 + head.count(chr(10))}"]


@pytest.mark.parametrize(("text", "empty"), [("a,b\n1,2\n", ",\n"), ('{"a": 1}\n', "{}\n")])
def test_many_rows_without_a_value_are_remarked_on(saved, text, empty):
    for count, remarks in (3, 0), (50, 1):
        reader = Reader(saved(text + empty * count + "\n" * 50))
        assert (len(reader.take()), len(reader.take_remarks())) == (1, remarks)


def test_an_array_of_arrays_is_refused(saved):
    with pytest.raises(InputError, match="item 1 is not a JSON object"):
        read_table(saved('[["a", "b"], [1, 2]]'))


def test_zeek_declares_its_separator(saved):
    head = "#separator \\x2c\n#set_separator,|\n#fields,a,b\n#types,string,set[string]\n"
    assert read_table(saved(head + "x\\x2cy,u|v\n")).rows() == [("x,y", ["u", "v"])]


def test_json_documents_spell_accents_as_other_files_do(saved):
    assert read_table(saved('[{"a": "e\u0301"}]'))["a"].to_list() == ["\xe9"]


def test_a_tsv_text_may_begin_with_a_quote_that_never_closes(saved):
    assert read_table(saved('n\tsaid\n1\t"well\n2\tno\n'))["said"].to_list() == ['"well', "no"]


def test_a_later_header_may_add_a_column(saved):
    rows = records(read_batches(saved("a,b\n" + "1,2\n" * 3 + "B,c,a\n3,4,5\n")))
    assert rows[2:] == [{"a": 1, "b": 2}, {"a": 5, "b": 3, "c": 4}]


def test_values_that_are_also_names_are_not_a_header(saved):
    assert len(read_table(saved("x,y,z\ny,x,z\nz,y,x\n"))) == 2


def test_a_prometheus_answer_with_a_native_histogram_and_a_warning(saved):
    series = {"metric": {"__name__": "wait"}, "histograms": [[15, {"count": "2", "sum": "0.5"}]]}
    data = {"resultType": "matrix", "result": [series]}
    reader = Reader(saved(json.dumps({"data": data, "warnings": ["partial"]}, indent=1)))
    assert reader.take()["metric", "value"].rows() == [("wait_count", 2), ("wait_sum", 0.5)]
    assert reader.take_remarks()[0].endswith("warning: partial")


def test_libsvm(saved, any_cut):
    assert read_table(saved(LIBSVM), text=["label"]).to_dict(as_series=False) == {
        "label": ["+1", "-1", "2", "01"],
        "1": [0.5, 0, 4, 0],
        "2": [0, 1000, 0, 0],
        "3": [2, 0, -1, 0],
    }


def test_libsvm_features_that_come_late(saved, any_cut):
    reader = Reader(saved("a 2:1\nb 1:1\nc 9:2\nd 1:3\n"), numbers=["1", "2"])
    assert [(row["1"], row.get("9")) for row in records(reader)] == [
        (0, None), (1, None), (0, 2), (3, None),
    ]  # fmt: skip


def test_wide_data_stays_sparse(saved):
    matrix, labels = split_labels(read_table(saved("1 5:1 9000000:2\n-1 7:3\n")), "label", "")
    assert (matrix.nnz, matrix[0, 9_000_000], labels.to_list()) == (3, 2, [1, -1])

    header = "".join(f"@attribute word{place} numeric\n" for place in range(5000))
    path = saved(header + "@attribute class {a,b}\n@data\n{4999 2}\n{}\n{1 1, 5000 b}\n")
    matrix, labels = split_labels(read_table(path), "Class", "")
    assert (matrix.nnz, matrix[0, 4999], labels.to_list()) == (2, 2, ["a", "a", "b"])


@pytest.mark.parametrize(
    ("column", "labels"),
    [
        (["1", "-1", None], [1, -1, None]),
        (["1", "01", "+1", "NA"], ["1", "01", "+1", "NA"]),
        ([1.0, math.nan], [1, None]),
    ],
)
def test_labels_come_back_as_written(column, labels):
    frame = pl.DataFrame({"x": range(len(column)), "y": column})
    assert split_labels(frame, "y", "")[1].to_list() == labels


ARFF_HEADER = "@relation r\n@attribute a real\n@attribute b real\n@data\n"


@pytest.mark.parametrize(
    ("contents", "rows_before", "message"),
    [
        ("", 0, "has no header and no rows"),
        ("a,b\n1,2\n\n3,4,5\n6,7\n", 1, "line 4: has 3 fields, but the header has 2"),
        ("a,b\n1,2\n3,4\n5\n", 2, "line 4: has 1 field, but the header has 2"),
        ('a,b\n1,2\n3,"x\n4,5\n', 1, "line 3: a quote opens and is never closed"),
        ('a,b\n1,2\n3,"x"y\n', 1, "line 3: a quote is out of place"),
        ('a,b\n1,2\n3,"x" and "y"\n', 1, "line 3: a quote is out of place"),
        (b"PK\x03\x04...", 0, "save it as CSV"),
        (b"\0\1\2\3", 0, "is not text, nor another format"),
        ('{"a": 1}\n{"a": \n', 1, "line 2: expected one JSON object on each line"),
        ('// notes\n{"a": 1}', 0, "line 1: expected one JSON object on each line"),
        ('[{"a": 1},\n{"a": }]', 0, "line 2: is not valid JSON"),
        ('[{"a": 1}, 2]', 0, "item 2 is not a JSON object"),
        (FILES["csv.xz"][:-4], 4, "xz data is cut short"),
        ('{"a":' * 40 + "1" + "}" * 40, 0, "line 1: is nested more than 32 deep"),
        ("1 1:2\n1 1:x\n", 1, "line 2: expected a label, then index:number pairs"),
        ("1 1:2\n1 3:1 3:2\n", 1, "line 2: expected a label"),
        (ARFF_HEADER + "1,2\n1,2,3\n", 1, "line 6: has 3 fields"),
        (ARFF_HEADER + "{0 1}\n{2 1}\n", 1, "line 6: index 2 is beyond the last attribute"),
        (ARFF_HEADER.replace("@data", ""), 0, "has no @data line"),
        (gzip.compress(CSV.encode(), mtime=0)[:-4], 4, "gzip data is cut short"),
        (FILES["parquet"][:-20], 0, "is damaged or cut short"),
        (FILES["arrows"][:-20], 1, "Arrow stream is cut short"),
    ],
    ids=lambda value: value[-25:] if isinstance(value, str) else "",
)
def test_a_fault_is_named_after_the_rows_before_it(saved, any_cut, contents, rows_before, message):
    path, rows = saved(contents), 0
    with pytest.raises(InputError, match=f"^{re.escape(str(path))}: .*{message}"):
        for batch in read_batches(path):
            rows += len(batch)
    assert rows == rows_before


def test_a_row_of_units_is_not_taken_for_data(saved):
    with pytest.raises(InputError, match="line 2: looks like a second header row"):
        read_table(saved("kind,size,rate\n,kB,\na,1,2\nb,3,4\n"))


@pytest.mark.parametrize("rows", [3, 40_000])
@pytest.mark.parametrize("header", ["host,x1,x2", ",load,heat"])
def test_another_tables_header_is_refused(saved, rows, header):
    with pytest.raises(InputError, match=f"line {rows + 2:,}: looks like another table's header"):
        read_table(saved("kind,size,rate\n" + "web,1.5,2\n" * rows + f"{header}\nweb,70,80\n"))


@pytest.mark.parametrize("row", ["web,error,error", "web,null,NaN", "web,down,", "web,inf,true"])
def test_words_in_place_of_numbers_make_no_header(saved, row):
    assert len(read_table(saved("kind,size,rate\n" + "web,1.5,2\n" * 3 + f"{row}\n"))) == 4


def test_a_far_cell_in_a_workbook_is_refused_unless_it_is_only_formatted(tmp_path):
    def read(cell):
        row = f'<row r="1048576">{cell}</row></sheetData>'
        workbook(tmp_path / "a.xlsx", lambda text: text.replace("</sheetData>", row))
        return read_table(tmp_path / "a.xlsx")

    assert len(read('<c r="BZ1048576" s="1"/>')) == len(TABLE)
    with pytest.raises(InputError, match="reaches row 1,048,576 and column BZ"):
        read('<c r="BZ1048576"><v>1</v></c>')


def test_an_endless_line_is_refused(saved, monkeypatch):
    monkeypatch.setattr(source, "LINE_BYTES", 1 << 20)
    with pytest.raises(InputError, match="line 3: is longer than 1 MiB"):
        read_table(saved("a,b\n1,2\n" + "x" * (1 << 21)))


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize(
    "lines",
    [
        ["a,b\n1,x\n", "2,y\n"],
        ["a\n1\n", "2\n"],
        ['{"a": 1}\n', '{"a": 2}\n'],
        ["x 1:1\n", "y 1:2\n"],
    ],
)
def test_a_pipe_is_answered_line_by_line(lines, zipped):
    def waited():
        pytest.fail("the reader waited for more than it needs")

    reading, writing = os.pipe()
    batches = iter(Reader(f"/dev/fd/{reading}", while_idle=waited))
    for line in lines:
        os.write(writing, gzip.compress(line.encode()) if zipped else line.encode())
        assert len(next(batches)) == 1
    os.close(writing)
    assert not list(batches)
    os.close(reading)


@pytest.mark.parametrize("target", ["inputs 1000", "models 200"])
def test_damaged_files_are_read_or_refused_within_a_memory_cap(target):
    command = [sys.executable, "-m", "tests.io.fuzz", *target.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-3000:]
    assert min(map(int, re.findall(r"\d+", done.stdout))) > 20  # both outcomes occur


def test_a_list_of_libsvm_labels_is_no_decimal(tmp_path):
    (tmp_path / "topics.txt").write_text("1,1 1:1 2:3\n1,10 1:2\n3 2:1\n")
    assert read_table(tmp_path / "topics.txt")["label"].to_list() == ["1,1", "1,10", "3"]
