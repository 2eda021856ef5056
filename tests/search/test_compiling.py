"""The cache of compiled kernels: when it is used, when it is stale, and where it lives."""

import os
import subprocess
import sys

import pytest

SOURCES = {
    "sizes": "SIZE = 1\nOTHER = 0",
    "inner": """
from novelstream.search.compiling import step
from sizes import SIZE

@step
def part():
    return SIZE + 10
""",
    "outer": """
import inner
from novelstream.search.compiling import kernel

@kernel
def whole():
    return inner.part() + 100
""",
}
CALL = "from outer import whole; print(whole(), 'cached' if whole.stats.cache_hits else 'compiled')"


@pytest.fixture
def run(tmp_path):
    for name, source in SOURCES.items():
        (tmp_path / f"{name}.py").write_text(source)
    (tmp_path / "temporary").mkdir()
    (tmp_path / "home").touch()  # a file in a folder's place stops even root
    inherited = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    places = {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path / "temporary")}

    def run(call=CALL, **settings):
        done = subprocess.run(
            [sys.executable, "-B", "-c", call],
            cwd=tmp_path,
            env=inherited | places | settings,
            capture_output=True,
            text=True,
        )
        return (done.stdout + done.stderr).strip()

    return run


def test_a_kernel_is_compiled_again_only_when_something_that_it_uses_changes(run, tmp_path):
    def edit(name, old, new):
        path = tmp_path / f"{name}.py"
        path.write_text(path.read_text().replace(old, new))

    assert run() == "111 compiled"
    edit("sizes", "OTHER = 0", "OTHER = 5")
    assert run() == "111 cached"
    edit("inner", "10", "20")
    assert run() == "121 compiled"
    edit("sizes", "SIZE = 1", "SIZE = 2")
    assert run() == "122 compiled"


def test_a_filled_cache_is_used_where_nothing_can_be_written(run, tmp_path):
    # Numba tries a folder by making a temporary file in it, which no permission denies to root.
    read_only = "import tempfile; tempfile.TemporaryFile = lambda dir: open(dir, 'w'); "
    folder = {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    assert (run(**folder), run(read_only + CALL, **folder)) == ("111 compiled", "111 cached")


def test_a_read_only_install_uses_a_temporary_folder_unless_others_can_write_it(run, tmp_path):
    (tmp_path / "__pycache__").touch()
    assert (run(), run()) == ("111 compiled", "111 cached")
    (folder,) = (tmp_path / "temporary").iterdir()
    folder.chmod(0o777)
    answer, warning = run().splitlines()
    assert answer == "111 compiled"
    assert "set NUMBA_CACHE_DIR" in warning


def test_other_numba_code_can_use_what_was_compiled_only_for_linking(run, tmp_path):
    body = "def {}(n):\n    a = np.zeros(min(n, 9))\n    a[:] = np.ones(2)\n    return a.sum()\n"
    header = "import numba, numpy as np\nfrom novelstream.search.compiling import kernel\n"
    source = f"{header}@kernel\n{body.format('ours')}@numba.njit\n{body.format('theirs')}"
    (tmp_path / "both.py").write_text(source)
    said = run("from both import *; print(ours(2), theirs(2), flush=True); theirs(3)")
    assert said.startswith("2.0 2.0")
    assert "ValueError: cannot assign slice" in said


def test_code_is_not_taken_from_a_file_that_another_writer_has_replaced(run, tmp_path):
    source = (
        "from novelstream.search.compiling import kernel\n@kernel\ndef twice(x):\n    return 2 * x"
    )
    (tmp_path / "two.py").write_text(source)
    call = "from two import twice; print(twice(1), twice(1.25), len(twice.stats.cache_hits))"
    assert run(call) == "2 2.5 0"
    of_integers, of_floats = sorted(tmp_path.rglob("*.nbc"))
    of_floats.write_bytes(of_integers.read_bytes())  # as if both had taken that number
    assert (run(call), run(call)) == ("2 2.5 1", "2 2.5 2")


AHEAD = """
import sys
from outer import whole
from novelstream.search.ahead import compile_ahead
{}
if thread := compile_ahead([(whole,)]):
    thread.join()
print("started" if thread else "alone", end=" ")
"""


def test_a_second_process_compiles_what_is_missing(run, tmp_path):
    # Only this process knows where the modules are, and where the cache is.
    elsewhere = (
        "import numba, os, sys; numba.config.CACHE_DIR = os.path.abspath('kernels'); "
        "sys.path.append(os.getcwd()); os.chdir('temporary')"
    )
    call = elsewhere + AHEAD.format("") + CALL
    assert (run(call), run(call)) == ("started 111 cached", "alone 111 cached")


@pytest.mark.parametrize(
    ("obstacle", "said"),
    [
        ("sys.frozen = True", "alone"),
        ("sys.executable = None", "alone"),
        ("sys.executable = 'uwsgi'", "alone"),
        ("sys.executable = './python-that-is-gone'", "started"),
        ("import os; os.makedirs('__pycache__/ahead.lock')", "started"),
        (
            "import filelock; (held := filelock.FileLock('__pycache__/ahead.lock')).acquire()",
            "started",
        ),
    ],
)
def test_without_a_second_process_kernels_are_compiled_as_usual(run, obstacle, said):
    assert run(AHEAD.format(obstacle) + CALL) == f"{said} 111 compiled"


@pytest.mark.skipif(sys.platform != "linux", reason="uses a named pipe and signals")
@pytest.mark.parametrize("ending", ["pass", "os.kill(os.getpid(), 9)"])
def test_the_second_process_ends_with_the_first_and_says_nothing(run, tmp_path, ending):
    os.mkfifo(pipe := tmp_path / "alive")
    with (tmp_path / "outer.py").open("a") as source:
        source.write(
            "import os, sys, time\n"
            "if sys.argv[0] != '-c':\n"
            "    print('noise', flush=True), print('noise', file=sys.stderr)\n"
            "    alive = open('alive', 'wb', 0)\n"
            "    alive.write(b'.'), time.sleep(60), alive.write(b'outlived it')\n"
        )
    start = "from outer import *; from novelstream.search.ahead import compile_ahead; "
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as alive:
        assert run(f"{start}compile_ahead([(whole,)]); open('alive', 'rb').read(1); {ending}") == ""
        os.set_blocking(alive.fileno(), True)
        assert alive.read() == b""
