"""Make machine code only of what Python calls.

Numba optimises and assembles every function by itself, and again inside each of its callers.
"""

import gc
from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

_WRAPPER = "_ZN7cpython"  # begins the name of an entry point for Python
_FUNCTION = "_ZN08NumbaEnv"  # begins a variable that each compiled function has
_RARELY = 100  # young collections to a full one; as usual, they take a tenth of the time
_NOWHERE = SimpleNamespace(set_env=lambda name, environment: None)


class _Library(JITCodeLibrary):
    """A function's code. With no entry point it stays as it is, to be linked into its callers."""

    is_callee = False

    def finalize(self) -> None:
        module = self._final_module
        is_function = any(each.name.startswith(_FUNCTION) for each in module.global_variables)
        has_entry = any(each.name.startswith(_WRAPPER) for each in module.functions)
        self.is_callee = is_function and not has_entry
        super().finalize()

    def _optimize_final_module(self) -> None:
        if not self.is_callee:
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        if self.is_callee:
            self._finalized = True
        else:
            super()._finalize_final_module()

    @property
    def codegen(self) -> Any:
        return _NOWHERE if self.is_callee else self._codegen


class Linker(Compiler):
    """Numba holds a global lock meanwhile, so other users of it see nothing of this."""

    def compile_extra(self, func: Any) -> Any:
        codegen = self.state.targetctx.codegen()
        usual, thresholds = codegen._library_class, gc.get_threshold()
        codegen._library_class = _Library
        gc.set_threshold(*thresholds[:2], _RARELY)
        try:
            return super().compile_extra(func)
        finally:
            codegen._library_class = usual
            gc.set_threshold(*thresholds)
