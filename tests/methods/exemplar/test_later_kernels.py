"""What a second process is asked to compile."""

import numba
import numpy as np
import pytest

from novelstream import Detector
from novelstream.methods.exemplar import later_kernels, method
from novelstream.runtime.rehearsals import REHEARSALS
from novelstream.search.compiling import dispatcher_of


def test_each_is_compiled_ahead_for_the_types_that_a_stream_gives_it():
    REHEARSALS["tables"]()
    for kernel, *arguments in later_kernels.calls():
        used = dispatcher_of(kernel).signatures
        assert tuple(map(numba.typeof, arguments)) in used, dispatcher_of(kernel).__name__


@pytest.mark.parametrize(("threads", "cores", "starts"), [(None, 2, 1), (None, 1, 0), (1, 2, 0)])
def test_a_second_core_is_used_only_if_it_is_allowed(monkeypatch, threads, cores, starts):
    started = []
    monkeypatch.setattr(method, "ALL_THREADS", cores)
    monkeypatch.setattr(method, "start_compiling", lambda: started.append(True))
    Detector(threads=threads).fit(np.random.default_rng(0).normal(size=(100, 4)))
    assert len(started) == starts
