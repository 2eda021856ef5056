"""One small table in every format."""

import bz2
import gzip
import io
import json
import lzma
import zipfile

import polars as pl
import pyarrow

TABLE = pl.DataFrame(
    {
        "size": [1200, 34000, -5, 7],
        "rate": [0.5, 1234.25, None, 2.125],
        "kind": ["tcp", "udp, raw", "café", None],
        "label": ["1", "01", "NA", "-1"],
    }
)
CSV = TABLE.write_csv()
ARFF = """% A comment
@RELATION 'a sample'
@attribute size integer
@ATTRIBUTE 'rate'\tREAL
@attribute kind string
@attribute label {1, 01, 'NA', -1}

@data
1200,0.5,tcp,1
34000, 1234.25, 'udp, raw', 01 % a remark
%
{0 -5, 1 ?, 2 "café", 3 NA}
7,2.125,?,-1,{2}
"""
ZEEK = """#separator \\x09
#unset_field\t-
#fields\tsize\trate\tkind\tlabel
#types\tint\tinterval\tstring\tenum
1200\t0.5\ttcp\t1
34000\t1234.25\tudp, raw\t01
#close\t2024-01-01
#fields\tsize\trate\tlabel\tkind
#types\tint\tinterval\tenum\tstring
-5\t-\tNA\tcafé
7\t2.125\t-1\t(empty)
"""
LIBSVM = "# A comment\n+1 1:0.5 3:2 \n-1 qid:4 2:1e3 # a remark\n\n2;50.0 3:-1 1:4\n01\n"


def _written(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def _arrow_stream(first, second):
    """Two record batches: one stream without its end marker, another without its schema."""
    start, end = _written(first.write_ipc_stream), _written(second.write_ipc_stream)
    return start[:-8] + end[8 + int.from_bytes(end[4:8], "little") :]


def workbook(file, edit=str):
    """A bare .xlsx, with a title above the table. `edit` changes the text of its sheet."""

    def cell(value):
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{value}</t></is></c>'
        return "<c/>" if value is None else f"<c><v>{value}</v></c>"

    rows = [["Flows in March"], [], TABLE.columns, *TABLE.rows()]
    cells = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    link = '<Relationships><Relationship Id="r" Type="{}" Target="{}"/></Relationships>'.format
    sheets = '<sheets><sheet name="s" sheetId="1" r:id="r"/></sheets>'
    parts = {
        "_rels/.rels": link(f"{kind}/officeDocument", "xl/workbook.xml"),
        "xl/workbook.xml": f'<workbook xmlns:r="{kind}">{sheets}</workbook>',
        "xl/_rels/workbook.xml.rels": link(f"{kind}/worksheet", "worksheets/s.xml"),
        "xl/worksheets/s.xml": edit(f"<worksheet><sheetData>{cells}</sheetData></worksheet>"),
    }
    with zipfile.ZipFile(file, "w") as archive:
        for name, text in parts.items():
            archive.writestr(zipfile.ZipInfo(name), text)


FILES = {
    "xlsx": _written(workbook),
    "json": TABLE.write_json().encode(),
    "wrapped json": json.dumps({"total": 4, "hits": {"rows": TABLE.to_dicts()}}).encode(),
    "indented json": "\n".join(json.dumps(row, indent=2) for row in TABLE.to_dicts()).encode(),
    "csv.bz2": bz2.compress(CSV[:30].encode()) + bz2.compress(CSV[30:].encode()),
    "csv.xz": lzma.compress(CSV.encode()),
    "csv.zst": pyarrow.compress(CSV.encode(), "zstd", asbytes=True),
    "csv": CSV.encode(),
    "tsv": TABLE.write_csv(separator="\t").encode(),
    "jsonl": TABLE.write_ndjson().encode(),
    "arff": ARFF.encode(),
    "zeek": ZEEK.encode(),
    "parquet": _written(TABLE.write_parquet),
    "arrow": _written(TABLE.write_ipc),
    "arrows": _arrow_stream(TABLE[:1], TABLE[1:]),
}
FILES |= {f"{name}.gz": gzip.compress(FILES[name], mtime=0) for name in ("csv", "parquet")}
