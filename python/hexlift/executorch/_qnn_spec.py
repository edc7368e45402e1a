"""Turns the compile spec of ExecuTorch's Qualcomm backend into options. See docs/qnn-options.md."""

import subprocess
import warnings
from typing import Any

from hexlift import _c
from hexlift._bundle import find_chip

KEY = "qnn_compile_spec"

# Each is in the order of the schema's enumeration.
_PERFORMANCE_MODES = (
    *("default", "sustained_high_performance", "burst", "high_performance", "power_saver"),
    *("low_power_saver", "high_power_saver", "low_balanced", "balanced"),
)
_LOG_LEVELS = "off", "error", "warning", "info", "verbose", "debug"
_PROFILING = "off", "basic", "detailed", "optrace"
_GPU_PRECISIONS = "fp32", "fp16", "auto", "auto"

_NO_SETTING = "Qualcomm's plugin has no setting for it"
_OWN_WEIGHTS = "each QNN context has its own weights, though the portable graphs share theirs"
_AT_RUN = "a .pte does not name files; set {} where the model runs"
# The fields that cannot be passed on, and why. They get a warning if they are off their defaults.
_LOST = {
    "dump_intermediate_outputs": "hexlift dumps only the tensors of ONNX models",
    "library_path": _AT_RUN.format("qnn_dir"),
    "op_package_options": "hexlift emits no custom op",
    "saver": _AT_RUN.format("saver_dir"),
}
_LOST_ON_HTP = {
    "max_sf_buf_size": _NO_SETTING,
    "use_conv_hmx": _NO_SETTING,
    "use_dlbc": _NO_SETTING,
    "use_fold_relu": _NO_SETTING,
    "use_slc_allocator": _NO_SETTING,
    "use_weight_sharing": _OWN_WEIGHTS,
}
_LOST_ON_GPU = {
    "performance_mode": _NO_SETTING,
    "use_memory_optimizations": _NO_SETTING,
    "use_node_optimizations": _NO_SETTING,
    "use_queue_recording": _NO_SETTING,
    "use_weight_sharing": _OWN_WEIGHTS,
}


def _ignore(field: str, reason: str) -> None:
    warnings.warn(f"hexlift: {field} of {KEY} is ignored: {reason}", stacklevel=2)


def _ignore_lost(table: Any, defaults: Any, lost: dict[str, str]) -> None:
    for field, reason in lost.items():
        if getattr(table, field) != getattr(defaults, field):
            _ignore(field, reason)


def _parse(data: bytes) -> Any:
    # It is imported late, as ExecuTorch's wheels for some systems lack the Qualcomm backend.
    from executorch.backends.qualcomm.serialization.qc_schema_serialize import flatbuffer_to_option

    try:
        return flatbuffer_to_option(data)
    except (subprocess.SubprocessError, OSError, KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"the {KEY} is damaged, or from another release of ExecuTorch; make it again"
        ) from error


def _htp_options(htp: Any) -> dict[str, object]:
    if htp.pd_session.name != "kHtpUnsignedPd":
        raise ValueError(f"the {KEY} asks for a signed PD, which hexlift lacks; use kHtpUnsignedPd")
    _ignore_lost(htp, type(htp)(), _LOST_ON_HTP)
    return {
        "performance_mode": _PERFORMANCE_MODES[htp.performance_mode],
        # auto is FP16 where the chip has it, and leaves the file able to run on the others.
        "precision": "quantized" if htp.precision.name == "kHtpQuantized" else "auto",
        "spill_fill": htp.use_multi_contexts,
        "graph_splitting": htp.use_graph_splitting,
    }


def _gpu_options(gpu: Any) -> dict[str, object]:
    _ignore_lost(gpu, type(gpu)(), _LOST_ON_GPU)
    if gpu.precision.name == "kGpuPrecisionHybrid":
        _ignore("the hybrid precision", _NO_SETTING)
    return {"backend": "gpu", "precision": _GPU_PRECISIONS[gpu.precision]}


def _backend_options(backend: Any) -> dict[str, object]:
    kind = backend.backend_type.name
    if kind == "kHtpBackend":
        return _htp_options(backend.htp_options) if backend.htp_options else {}
    if kind == "kGpuBackend":
        return _gpu_options(backend.gpu_options) if backend.gpu_options else {"backend": "gpu"}
    name = {"kLpaiBackend": "LPAI", "kDspBackend": "the DSP backend of Hexagon v66 and older"}
    raise ValueError(
        f"the {KEY} asks for {name.get(kind, 'no known backend')}, which hexlift cannot drive; "
        "use generate_htp_compiler_spec"
    )


def _chip(soc: Any) -> _c.Chip:
    """One that hexlift does not know by name stands for its version of Hexagon."""
    try:
        return find_chip(soc.soc_model.name)
    except _c.Error:
        try:
            return find_chip(f"v{soc.htp_info.htp_arch.value}")
        except _c.Error:
            raise ValueError(f"the {KEY} names no known chip; set its soc_model") from None


def _targets(spec: Any) -> list[tuple[Any, Any]]:
    """The soc_info and the backend_options of each."""
    listed = spec.target_options.targets if spec.target_options else []
    if listed and spec.target_options.fcb_reference_weight_sharing:
        _ignore("fcb_reference_weight_sharing", _OWN_WEIGHTS)
    return [
        (target.soc_info, backend)
        for target in listed
        for backend in target.backend_options or [spec.backend_options]
    ] or [(spec.soc_info, spec.backend_options)]


def _chip_options(socs: list[Any]) -> dict[str, object]:
    chips = [_chip(soc) for soc in socs]
    options: dict[str, object] = {"soc": [chip.name.decode() for chip in chips]}
    sizes = [soc.htp_info.vtcm_size_in_mb for soc in socs]
    less = [size for size, chip in zip(sizes, chips, strict=True) if 0 < size < chip.vtcm_mib]
    if less and len(set(sizes)) == 1:
        options["vtcm_mb"] = less[0]
    elif less:
        _ignore("vtcm_size_in_mb", "it differs between the targets, so each uses all that it has")
    return options


def translate(data: bytes) -> dict[str, object]:
    spec = _parse(data)
    if spec.is_from_context_binary:
        raise ValueError(f"the {KEY} is for a context binary; export the model itself")
    targets = _targets(spec)
    first, *others = (_backend_options(backend) for _, backend in targets)
    if any(other != first for other in others):
        _ignore("backend_options", "it differs between the targets, so the first holds for all")
    _ignore_lost(spec, type(spec)(spec.soc_info, spec.backend_options), _LOST)
    profiling = _PROFILING[spec.profile_level]
    if profiling == "optrace":
        _ignore("optrace", _AT_RUN.format("profiling and profiling_file"))
    return {
        **first,
        **_chip_options([soc for soc, _ in targets]),
        "log_level": _LOG_LEVELS[spec.log_level],
        "mha2sha": spec.use_mha2sha,
        "prepare": "on_device" if spec.online_prepare else "auto",
        "profiling": "detailed" if profiling == "optrace" else profiling,
        "shared_buffers": spec.shared_buffer,
    }
