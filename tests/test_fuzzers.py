"""A short seeded run of each fuzzer. `make fuzz` gives each 10 minutes."""

from pathlib import Path

import pytest

import fuzz_seeds
from programs import BUILD, run

RUNS = 20000


# That of bundles has more seeds, in test_bundle_files.py.
@pytest.mark.parametrize("target", sorted(fuzz_seeds.TARGETS.keys() - {"bundle"}))
def test_the_fuzzer_finds_nothing(target):
    fuzz_seeds.write(target, Path("corpus"))
    flags = "-seed=1", f"-runs={RUNS}", "-malloc_limit_mb=256", "-close_fd_mask=2"
    assert f"Done {RUNS} runs" in run(BUILD / f"fuzz/fuzz_{target}", "corpus", *flags).stderr
