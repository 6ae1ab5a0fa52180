"""Settings for a process of our own, which the library never makes."""

import contextlib
import gc
import sys
import threading

_SMALL_STACK = 2**20
_M_ARENA_MAX = -8


def spare_address_space() -> None:
    """Under `ulimit -v`, what glibc only reserves counts too: 8 MB of stack and 64 MB of heap for each thread."""
    if sys.platform == "linux":
        import resource

        if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
            threading.stack_size(_SMALL_STACK)
            share_one_heap()


def share_one_heap() -> None:
    """glibc has a heap for each of several threads, and what is freed in one is of no use to the others."""
    _call_glibc("mallopt", _M_ARENA_MAX, 1)


def give_memory_back() -> None:
    """The plugins seldom collect garbage by themselves, and glibc keeps what a burst of requests has needed."""
    gc.collect()
    _call_glibc("malloc_trim", 0)


def _call_glibc(function: str, *arguments: int) -> None:
    if sys.platform == "linux":
        import ctypes

        with contextlib.suppress(AttributeError):  # other C libraries need none of this
            getattr(ctypes.CDLL(None), function)(*arguments)
