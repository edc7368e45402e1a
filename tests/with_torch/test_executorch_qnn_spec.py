"""The compile specs of ExecuTorch's Qualcomm backend, given to the partitioner unchanged."""

import warnings

import pytest
from executorch.backends.qualcomm.serialization import qc_schema as schema
from executorch.backends.qualcomm.serialization.qc_schema_serialize import option_to_flatbuffer
from executorch.backends.qualcomm.utils import utils as qualcomm
from executorch.exir._serialize._program import deserialize_pte_binary
from executorch.exir.backend.compile_spec_schema import CompileSpec

from hexlift.executorch import HexliftPartitioner
from lowering import exported, inspect, lower, routes, run, small_images, small_network, sqnr
from programs import ROOT

NETWORK, IMAGES = small_network(), small_images(8)
CHIP = schema.QcomChipset.SM8650


def htp(**fields):
    options = qualcomm.generate_htp_compiler_spec(use_fp16=True)
    vars(options.htp_options).update(fields)
    return options


def specs(backend=None, **fields):
    soc = schema._soc_info_table[CHIP]
    options = schema.QnnExecuTorchOptions(soc, backend or htp(), **fields)
    return [CompileSpec("qnn_compile_spec", option_to_flatbuffer(options))]


def stored(pte):
    return {spec.key: spec.value for spec in pte.plans["forward"].delegates[0].compile_specs}


@pytest.mark.parametrize(
    ("name", "chips", "samples"),
    [
        ("conv_sm8550_a8w8.pte", ["SM8550"], IMAGES),
        ("conv_sm8550_sm8750_fp16_dlc.pte", ["SM8550", "SM8750"], None),
    ],
    ids=["one chip", "two chips"],
)
def test_the_spec_of_a_fixture(name, chips, samples):
    theirs = deserialize_pte_binary((ROOT / "tests/fixtures" / name).read_bytes()).program
    given = theirs.execution_plan[0].delegates[0].compile_specs
    pte = lower(exported(NETWORK, IMAGES[0]), HexliftPartitioner(given, calibration=samples))
    assert pte.is_one_delegate() and inspect(pte.save())["chips"] == chips
    assert stored(pte)["performance_mode"] == b"burst"
    for route, soc in ("hvx", "v68"), *(("qnn", chip) for chip in chips):
        (got,), report = run(pte, IMAGES[0], route=route, soc=soc)
        assert routes(report) == {route} and sqnr(NETWORK(IMAGES[0]), got) >= 35
        assert report["bundles"][0]["context"] == (soc if route == "qnn" else None)


def test_fields_become_options_and_ours_win():
    mode = schema.QnnExecuTorchHtpPerformanceMode.kHtpLowBalanced
    theirs = qualcomm.generate_qnn_executorch_compiler_spec(
        CHIP, htp(performance_mode=mode), online_prepare=True, use_mha2sha=True
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "hexlift")
        partitioner = HexliftPartitioner([CompileSpec("log_level", b"off"), *theirs])
    pte = lower(exported(NETWORK[0], IMAGES[0]), partitioner)
    assert inspect(pte.save())["chips"] == []
    assert stored(pte) == {
        "log_level": b"off",
        "mha2sha": b"true",
        "performance_mode": b"low_balanced",
        "prepare": b"on_device",
    }


@pytest.mark.parametrize(
    "field",
    [
        {"use_dlbc": True},
        {"use_conv_hmx": False},
        {"max_sf_buf_size": 9},
        {"use_weight_sharing": True},
    ],
    ids=lambda field: next(iter(field)),
)
def test_a_tuning_field_that_is_lost_gives_a_warning(field):
    with pytest.warns(UserWarning, match=f"{next(iter(field))} of qnn_compile_spec is ignored"):
        HexliftPartitioner(specs(htp(**field)))


LPAI = schema.QnnExecuTorchBackendOptions(schema.QnnExecuTorchBackendType.kLpaiBackend)
REFUSED = {
    "asks for LPAI": lambda: specs(LPAI),
    "asks for a signed PD": lambda: specs(
        htp(pd_session=schema.QnnExecuTorchHtpPdSession.kHtpSignedPd)
    ),
    "is for a context binary": lambda: specs(is_from_context_binary=True),
    "is damaged": lambda: [CompileSpec("qnn_compile_spec", specs()[0].value[:-40])],
    "damaged": lambda: [CompileSpec("qnn_compile_spec", b"")],
}


@pytest.mark.parametrize("words", REFUSED)
def test_what_cannot_be_served_is_an_error(words):
    with pytest.raises(ValueError, match=words):
        HexliftPartitioner(REFUSED[words]())
