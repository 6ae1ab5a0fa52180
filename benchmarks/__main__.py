"""Runs each bench_*.py, or those whose names hold an argument. A benchmark's `main()` prints its figures."""

import importlib
import sys
from pathlib import Path

from benchmarks import harness

for path in sorted(Path(__file__).parent.glob("bench_*.py")):
    if not sys.argv[1:] or any(word in path.stem for word in sys.argv[1:]):
        print(f"\n## {path.stem.removeprefix('bench_')}", flush=True)
        importlib.import_module(f"benchmarks.{path.stem}").main()
sys.exit(f"Missed: {'; '.join(harness.missed)}" if harness.missed else 0)
