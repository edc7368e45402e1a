"""The C tests and the kernels' self-test, with ASan and UBSan."""

import json

import pytest

from programs import HEXLIFT, ROOT, SANITIZED, run, run_on_dsp

SUITES = sorted(path.stem for path in (ROOT / "tests/c").glob("*.c") if path.stem != "fixture")


@pytest.mark.parametrize("suite", SUITES)
def test_suite(suite):
    assert "PASSED" in run(SANITIZED / f"lib/test_{suite}").stderr


@pytest.mark.full
def test_a_buffer_larger_than_the_address_space():
    assert "PASSED" in run(SANITIZED / "lib/test_paging", "slow").stderr


def selftest(program, *flags, **variables):
    result = json.loads(run(program, "selftest", "--json", *flags, **variables).stdout)
    assert result["emulated"] and result["failures"] == []
    assert all(op["passed"] >= 50 for op in result["ops"].values())
    return result


def test_kernels_match_their_references_with_the_same_bits_on_any_chip():
    old = selftest(HEXLIFT, "--soc", "v68", "--threads", 1)
    new = selftest(SANITIZED / "bin/hexlift", "--soc", "v81", "--threads", 4, HEXEMU_STRICT_CACHE=1)
    assert (old["soc"], old["threads"], new["soc"], new["threads"]) == ("SM8350", 1, "SM8850", 4)
    assert old["ops"] == new["ops"]


@pytest.mark.full
@pytest.mark.parametrize("seed", range(2, 10))
def test_kernels_on_other_data(seed):
    selftest(HEXLIFT, "--seed", seed, "--threads", seed - 1, "--soc", "v81")


def test_the_example():
    assert run_on_dsp(SANITIZED / "bin/example_matmul").stdout == "3.928 -0.238\n"
