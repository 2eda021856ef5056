"""Feed damaged files to the readers and the model loader, under a memory cap.

`python -m tests.io.fuzz inputs|models ROUNDS [SEED]` fails on anything but a result or a refusal.
"""

import faulthandler
import io
import json
import os
import random
import resource
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from novelstream import NovelstreamError
from novelstream.applications.syscalls import CallReader
from novelstream.io.readers import Reader, source, split_labels
from novelstream.storage.model_file import Model
from tests.fixtures.kept import Kept
from tests.io.samples import FILES, LIBSVM, workbook
from tests.storage.forging import model_file, taken_apart

MEMORY_CAP, MOST_SECONDS = 2 << 30, 120  # a round, in which a kernel may be compiled
PIECES = [bytes([byte]) for byte in b"\"',;:\t\n\r {}[]%#@?\\-.0\0\xff*"]
PIECES += [b"9" * 30, b"2147483646", b"1e999", b"NaN", b"null", b"\\ud800", b"^x$", b"x^", b"\n\n"]
PIECES += [b"[" * 5000, b'{"a":' * 5000, b"," * 300, "\ufeff".encode(), "\u0663".encode()]
PIECES += [b"1.2M", b"1m30s", b' r="XFD1048576"', b"\x1b[", b"9" * 5000]
VALUES = [None, -1, 2**40, 1e308, "", "object", "os:system", "novelstream.__main__:x", [], {}]
SERIES = {"metric": {"__name__": "up", "instance": "a"}, "values": [[1.7e9, "1"], [1.8e9, "NaN"]]}
NESTED = {"label": "a", "at": "10:00", "net": {"port": 1, "ip": {"v": 4}}, "tags": ["x"]}
TABLES = [
    *FILES.values(),
    LIBSVM.encode(),
    b'Title\n\nlabel;rate\n"a\nb";1.234,5\nc;(2,5)\nd;$1.2M\ne;1m30s\nf;3 GiB\n',
    FILES["csv"].decode().encode("utf-16"),
    FILES["csv"].decode().encode("cp1252"),
    f"{json.dumps(NESTED)}\n".encode() * 6,
    json.dumps(
        {"status": "success", "data": {"resultType": "matrix", "result": [SERIES]}}
    ).encode(),
    b"2024-03-05 10:00:01,123 ERROR [main] a.Pool: took 5 ms\n\tat a.b(C.java:1)\n" * 6,
    b'10.0.0.1 - - [05/Mar/2024:10:00:01 +0100] "GET /a,b HTTP/1.1" 200 5\n' * 6,
]
CALLS = [
    b'7 10:00:01.5 execve("/bin/ls", [], 0) = 0\n7 10:00:02.5 read(3, <unfinished ...>\n' * 3,
    b'type=SYSCALL msg=audit(1700000000.1:5): arch=c000003e syscall=2 pid=7 comm="ls"\n' * 4,
    b"1 10:00:01.000000001 0 ls (7) > open fd=3\n" * 4,
    b"3 4 5 6 3 4\n" * 4,
]
MODELS = [
    "default-numbers",
    "default-sparse",
    "sand",
    "minas",
    "changes-scan",
    "monitor-nearest",
    "actors",
]


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        place, length = rng.randint(0, len(data)), rng.choice([0, 1, 1, 3, 20])
        other = rng.randint(0, len(data))
        choices = [rng.choice(PIECES), data[other : other + 30], rng.randbytes(1), b""]
        data[place : place + length] = rng.choice(choices)
    return bytes(data[: rng.randint(0, len(data))] if rng.random() < 0.1 else data)


def read_input(path, rng):
    source.BLOCK_BYTES = rng.choice([40, 200, 1 << 22])
    sample = rng.choice([*TABLES, *CALLS, None, None])
    if sample is None:  # damage that the archive's own checksum would not catch
        workbook(file := io.BytesIO(), lambda xml: mutated(xml.encode(), rng))
    path.write_bytes(file.getvalue() if sample is None else mutated(sample, rng))
    if sample in CALLS:
        return CallReader(path).take()
    reader = Reader(path, text=["label"], numbers=rng.choice([[], ["rate"]]))
    try:
        first = reader.take(2)
        split_labels(first, "label" if "label" in first.columns else None, path)
        return list(reader)
    except NovelstreamError as error:
        # That wording is for Parquet and Arrow: elsewhere it means that Polars caught our slip.
        if "is damaged or cut short (" in str(error):
            assert reader.format.name.startswith(("Parquet", "Arrow")), error
        raise


@cache
def model(name, version):
    old = Kept(1).contents(name)
    return old if version == 1 else Model.from_bytes(old).to_bytes()


def slots(node):
    """Each place in a document, but only the first few of a long list."""
    for key in list(node) if isinstance(node, dict) else range(min(len(node), 4)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from slots(node[key])


def load_model(path, rng):
    """One with a part changed and its checksum made good, as no accident would."""
    version = rng.choice([1, 2])
    text, arrays = taken_apart(model(rng.choice(MODELS), version))
    state = json.loads(text)
    if rng.random() < 0.5:
        (parent, key), (other, its_key) = rng.sample(list(slots(state)), 2)
        parent[key] = json.loads(json.dumps(rng.choice([*VALUES, other[its_key]])))
    else:
        name = rng.choice(sorted(arrays))
        array, extreme = arrays[name], np.array(rng.choice([-1, -(2**30), 2**30]))
        options = [array[1:], array[:0], array.ravel(), array.astype(np.int8), array + extreme]
        arrays[name] = rng.choice([*options, np.full_like(array, extreme), array[::-1]]).copy()
    forged = model_file(state, version, **arrays)
    path.write_bytes(mutated(forged, rng) if rng.random() < 0.05 else forged)
    return Model.load(path)


def main(target, rounds, seed=0):
    attempt, refused = {"inputs": read_input, "models": load_model}[target], 0
    # Polars keeps address space up to the cap, and hangs if a panic's backtrace then needs more.
    os.environ["RUST_BACKTRACE"] = "0"
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    with TemporaryDirectory() as folder:
        path = Path(folder, "input")
        for turn in range(seed, seed + rounds):
            print(f"round {turn}", end="\r", file=sys.stderr)  # should the process die
            faulthandler.dump_traceback_later(MOST_SECONDS, exit=True)
            try:
                attempt(path, random.Random(turn))
            except NovelstreamError as error:
                refused += 1
                assert str(error).startswith(f"{path}: "), error
    print(f"{rounds - refused} read, {refused} refused")


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
