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
