"""The command over long streams, and `run --follow` under kill -9 while its file is rotated.

    python -m benchmarks.endurance [--rows 1000000] [--endless KIND...] [--kills 100]

The default method needs five rows for a group, so `groups` has far fewer groups than rows. In
`group-per-row` a trivial method opens one for every row, and the rest of the product meets them.

The exit status is 1 if ten times `--rows` take over 1.3 times the memory or 12 times the CPU time,
or if a kill loses or doubles anything.
"""

import benchmarks.timing  # noqa: F401  (one thread)  # isort: skip

import gzip
import math
import random
import shutil
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from subprocess import DEVNULL, PIPE

import polars as pl

from benchmarks import growth
from benchmarks.growth import ENDLESS, GROUP_PER_ROW, PIECE, Cost, encoded, piece, save_model
from novelstream import Detector
from novelstream.methods.base import FIRST_GROUP

COMMAND = [sys.executable, "-m", "novelstream"]
# A model file holds no code, so the command must be given the benchmark's own method.
_WITH_METHOD = [sys.executable, "-c", "import benchmarks.group_per_row, novelstream.__main__"]
PATIENCE = 120  # seconds for a run to do what is expected of it
KEPT = 5  # rotated files, besides those whose rows are not yet saved
HASTY = 4  # one life in so many ends before the run has caught up
TEACHING = 3  # one life in so many has a `teach` beside it


def costs(endless: str, model: Path, marks: tuple[int, int]) -> Iterator[Cost]:
    """Pipe the stream through one `run`, and read its cost when each mark's verdict is out."""

    def send(rows: range) -> None:
        for start in rows[::PIECE]:
            run.stdin.write(encoded(endless, piece(endless, start, PIECE), header=not start))
        run.stdin.flush()

    def groups_opened(rows: int) -> int:
        """An idle run saves its model within seconds."""
        deadline = time.monotonic() + PATIENCE
        while (saved := Detector.load(model)).rows < rows:
            assert time.monotonic() < deadline, "the run did not save its model"
            time.sleep(0.5)
        return saved._session.method.next_group - FIRST_GROUP

    program = _WITH_METHOD if endless == GROUP_PER_ROW else COMMAND
    command = [*program, "run", "-", "--label", "label", "--model", model]
    with (
        model.with_name("log").open("w+") as log,
        subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=log) as run,
        ThreadPoolExecutor(1) as sender,
    ):
        verdicts = -1  # after the header
        for start, stop in zip((0, *marks), marks, strict=False):
            sender.submit(send, range(start, stop))
            while verdicts < stop:
                lines = run.stdout.read1()
                assert lines, Path(log.name).read_text()[-2000:]
                verdicts += lines.count(b"\n")
            yield growth.cost_so_far(run.pid)._replace(groups=groups_opened(stop))
    assert Detector.load(model).rows == verdicts == marks[-1]


class RotatedLog:
    """A CSV file that grows, and is rotated as logrotate does it: a higher number is older."""

    def __init__(self, path: Path, rng: random.Random) -> None:
        self.path, self.rows, self.rotations = path, 0, Counter[str]()
        self._rng, self._old = rng, list[tuple[Path, int]]()  # with the row after its last

    def stir(self) -> None:
        """Add rows, in two writes that meet in mid-line, and now and then rotate."""
        size = self._rng.choice([1, 20, 300, 1500])
        text = encoded("groups", piece("groups", self.rows, size), header=not self.path.exists())
        cut = self._rng.randrange(len(text))
        with self.path.open("ab", buffering=0) as file:
            file.write(text[:cut])
            time.sleep(self._rng.uniform(0, 0.05))
            file.write(text[cut:])
        self.rows += size
        if self.rows > size and self._rng.random() < 0.3:
            self._rotate(self._rng.choice(["rename", "copy"]), self._rng.random() < 0.5)

    def prune(self, saved_rows: int) -> None:
        while len(self._old) > KEPT and self._old[0][1] <= saved_rows:
            self._old.pop(0)[0].unlink()

    def _rotate(self, how: str, compress: bool) -> None:
        for place, (path, end) in enumerate(self._old):
            name = f"{self.path}.{len(self._old) - place + 1}{'.gz' * (path.suffix == '.gz')}"
            self._old[place] = path.rename(name), end
        old = Path(f"{self.path}.1")
        if how == "rename":
            self.path.rename(old)
        else:  # the writer knows nothing of it, so it writes no new header
            shutil.copyfile(self.path, old)
            self.path.write_bytes(b"")
        if compress:
            plain, old = old, Path(f"{old}.gz")
            old.write_bytes(gzip.compress(plain.read_bytes(), 1))
            shutil.copystat(plain, old)
            plain.unlink()
        self._old.append((old, self.rows))
        self.rotations[how + " and gzip" * compress] += 1


def survive_kills(kills: int, folder: Path, seed: int = 0) -> dict[str, int]:
    """Kill `run --follow`, and at times a `teach` beside it. Raises if anything is amiss."""

    def launch(*options: str) -> subprocess.Popen:
        said = stack.enter_context((folder / "said").open("a"))
        process = subprocess.Popen(
            [*COMMAND, *options], cwd=folder, stdin=DEVNULL, stdout=PIPE, stderr=said
        )
        stack.enter_context(process)
        stack.callback(process.kill)
        return process

    def check_run(deadline: float = math.inf) -> None:
        is_well = run.poll() is None and time.monotonic() < deadline
        assert is_well, f"the run ended or stalled:\n{(folder / 'said').read_text()[-2000:]}"

    def wait_until(is_done: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not is_done():
            check_run(deadline)
            time.sleep(0.005)

    def wait_for_write(path: Path) -> None:
        before = path.stat().st_mtime_ns
        wait_until(lambda: path.stat().st_mtime_ns != before)

    def is_caught_up() -> bool:
        with output.open("rb") as file:
            file.seek(max(output.stat().st_size - 20, 0))
            return file.read().endswith(b",%d\n" % (log.rows - 1))

    rng, model, output = random.Random(seed), save_model("groups", folder), folder / "out.csv"
    log, acknowledged = RotatedLog(folder / "stream.csv", rng), set()
    run_once = ("run", "stream.csv", "--model", "model", "--output", "out.csv")
    log.stir()
    # A model looks for the rotations only of a file that it knows.
    subprocess.run([*COMMAND, *run_once], cwd=folder, check=True, capture_output=True)
    for life in range(kills):
        saved = Detector.load(model)  # never half-written
        log.prune(saved.rows)
        with ExitStack() as stack:
            log.stir()
            run, teach = launch(*run_once, "--follow"), None
            if life % HASTY == HASTY - 1:
                wait_for_write(output)
            else:
                wait_until(is_caught_up)  # so that the file that it is following is rotated
                for _ in range(rng.randrange(6)):
                    log.stir()
                    time.sleep(rng.uniform(0, 0.2))
            if life % TEACHING == 1:
                # A row that was asked about is kept, however far the run has got.
                row, label = (saved.pending or [saved.rows - 1])[-1], f"taught-{life}"
                (folder / "labels.csv").write_text(f"row,label\n{row},{label}\n")
                teach = launch("teach", "model", "labels.csv")
                log.stir()
                wait_for_write(model)
            time.sleep(rng.uniform(0, rng.choice([0.01, 0.3])))
            check_run()
            run.kill()
            if teach:
                if is_killed := rng.random() < 0.5:
                    time.sleep(rng.expovariate(1 / 0.03))
                    teach.kill()
                if label in (reply := teach.stdout.read().decode()):
                    acknowledged.add(label)
                assert is_killed or label in acknowledged, f"a label was not taken: {reply}"
        for _ in range(rng.choice([0, 0, 4])):
            log.stir()

    with ExitStack() as stack:
        log.stir()
        run = launch(*run_once, "--follow")
        wait_until(is_caught_up)
        run.terminate()
        run.wait()
    detector, verdicts = Detector.load(model), pl.read_csv(output, columns=["row", "id"])
    lost, doubled = (
        log.rows - verdicts["id"].n_unique(),
        (~verdicts["id"].is_first_distinct()).sum(),
    )
    assert not (lost or doubled), f"of {log.rows} rows, {lost} were lost and {doubled} doubled"
    assert verdicts["row"].to_list() == list(range(detector.rows)), "the output is not the model's"
    assert verdicts["id"].is_sorted(), "rows were judged out of order"
    assert acknowledged <= set(detector.classes), "acknowledged labels were lost"
    rotations = {f"rotations by {how}": count for how, count in sorted(log.rotations.items())}
    return {
        "kills": kills,
        "rows, each judged once": log.rows,
        "labels kept": len(acknowledged),
    } | rotations


if __name__ == "__main__":
    growth.main(__doc__, costs, survive_kills, (*ENDLESS, GROUP_PER_ROW))
