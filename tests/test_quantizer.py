"""The quantiser on small models: where it puts codings, hard numbers, and bad input."""

import numpy as np
import pytest

from bundles import Bundle, Refused
from onnx_graphs import Graph, normal, on_cpu
from quantizing import centred_sqnr, quantize

ROUTES = ["hvx", "qnn"]
F32 = np.float32


def samples(graph, count=16, seed=1):
    """Floats are random, at the size of the graph's own. Other inputs stay as they are."""
    rng = np.random.default_rng(seed)
    return [
        {
            name: normal(rng, *x.shape) * x.std() + x.mean() if x.dtype == F32 else x
            for name, x in graph.feeds.items()
        }
        for _ in range(count)
    ]


def quantized(graph, feeds=None, **settings):
    bundle = Bundle.of(graph.model())
    return bundle, quantize(bundle, samples(graph) if feeds is None else feeds, **settings)


def run(graph, bundle, route="hvx", feeds=None):
    """Gives the first output of floats and of the bundle, and the kernels used."""
    feeds = feeds or samples(graph, 1)[0]
    (got, *_), report = bundle.run(feeds, route=route)
    assert {node["route"] for node in report["nodes"]} == {route}
    assert route != "qnn" or report["totals"]["qnn_graphs"] == 1
    kernels = {name for node in report["nodes"] for name in node.get("kernel", "").split("+")}
    return on_cpu(graph.model(), feeds)[0], got, kernels


def sqnr(graph, bundle, route="hvx"):
    want, got, _ = run(graph, bundle, route)
    return centred_sqnr([want], [got])


def conv(g, rng, x, inputs, outputs, size=3, **attributes):
    depth = inputs // attributes.get("group", 1)
    w = normal(rng, outputs, depth, size, size) / F32(size * depth**0.5)
    return g.add("Conv", x, w, normal(rng, outputs) / 4, pads=[size // 2] * 4, **attributes)


def dense(g, rng, x, inputs, outputs, name=None):
    w = normal(rng, inputs, outputs) / F32(inputs**0.5)
    return g.add("Add", g.add("MatMul", x, w, name=name), normal(rng, outputs) / 4)


def residual_network():
    rng, g = np.random.default_rng(0), Graph()
    x = g.add("Relu", conv(g, rng, g.input(normal(rng, 1, 3, 16, 16)), 3, 32, name="stem"))
    x = g.add("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    x = g.add("Relu", g.add("Add", x, conv(g, rng, x, 32, 32)))
    g.add("Gemm", g.add("Flatten", x), normal(rng, 2048, 40) / 45, normal(rng, 40))
    return g


def mobile_network():
    """With SiLU, a gate, a join and a resize."""
    rng, g = np.random.default_rng(0), Graph()
    x = conv(g, rng, g.input(normal(rng, 1, 8, 12, 12)), 8, 32, 1)
    x = g.add("Mul", x, g.add("Sigmoid", x))
    y = g.add("HardSwish", conv(g, rng, x, 32, 32, group=32))
    gate = g.add("Relu", conv(g, rng, g.add("GlobalAveragePool", y), 32, 8, 1), name="squeezed")
    gate = g.add("HardSigmoid", conv(g, rng, gate, 8, 32, 1))
    x = conv(g, rng, g.add("Concat", x, g.add("Mul", y, gate), axis=1), 64, 32, 1)
    g.add("Resize", x, None, F32([1, 1, 2, 2]), mode="linear")
    return g


def transformer(masked=-3.4e38):
    rng, g = np.random.default_rng(0), Graph()
    x = g.add("Gather", normal(rng, 300, 32), g.input(rng.integers(0, 300, (1, 12)), name="ids"))
    x = g.add("LayerNormalization", x, 1 + normal(rng, 32) / 9, normal(rng, 32) / 9)
    q, k, v = (dense(g, rng, x, 32, 32) for _ in range(3))
    scores = g.add("Div", g.add("MatMul", q, g.add("Transpose", k, perm=[0, 2, 1])), F32(32**0.5))
    hidden = g.add("Cast", g.input((np.arange(12) > 8).astype(np.int64), name="hidden"), to=1)
    shares = g.add("Softmax", g.add("Add", scores, g.add("Mul", hidden, F32(masked))))
    x = g.add("Add", x, g.add("MatMul", shares, v))
    dense(g, rng, g.add("Gelu", dense(g, rng, x, 32, 64)), 64, 32)
    return g


NETWORKS = [residual_network, mobile_network, transformer]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(("precision", "least"), [("a8w8", 25), ("a16w8", 36), ("fp16", 55)])
@pytest.mark.parametrize("network", NETWORKS)
def test_a_network_keeps_its_results(network, precision, least, route):
    g = network()
    bundle, _ = quantized(g, precision=precision)
    if (precision, route) == ("fp16", "qnn"):
        least -= 10  # There the activations and the arithmetic are FP16 too.
    assert sqnr(g, Bundle.decode(bundle.encode()), route) >= least


@pytest.mark.parametrize(
    ("network", "precision", "wanted"),
    [
        (residual_network, "a8w8", {"conv_a8w8_hvx", "add_u8_hvx"}),
        (residual_network, "a16w8", {"conv_a16w8_hvx", "add_u16_hvx"}),
        (mobile_network, "a8w8", {"conv_a8w8_hvx", "depthwise_a8_hvx", "table_hvx", "mul_u8_hvx"}),
    ],
)
def test_it_runs_on_integers(network, precision, wanted):
    g = network()
    _, _, kernels = run(g, quantized(g, precision=precision)[0])
    assert wanted <= kernels
    assert [name for name in kernels if "f32" in name or "fix_point" in name] == []


def test_a_relu_costs_nothing_even_on_one_pixel():
    g = mobile_network()
    _, report = quantized(g)[0].run(g.feeds)
    assert not any(node.get("packets") for node in report["nodes"] if node["name"] == "squeezed")


def test_it_reports_layers_accuracy_and_progress():
    g = residual_network()
    bundle, result = quantized(g)
    stem = result.layers["stem"]
    assert (stem.activation_bits, stem.weight_bits, stem.remark) == (8, 8, "")
    assert 30 < stem.sqnr < 50
    pairs = [run(g, bundle, "reference", feeds)[:2] for feeds in samples(g)]
    assert result.sqnr == pytest.approx(centred_sqnr(*zip(*pairs, strict=True)), abs=0.1)
    finished = [stage for stage, done, total in result.progress if done == total]
    assert finished == ["finding ranges", "gathering statistics", "rounding weights", "measuring"]


def test_a_layer_is_not_blamed_for_numbers_that_nothing_uses():
    rng, g = np.random.default_rng(0), Graph()
    x = conv(g, rng, g.input(normal(rng, 1, 3, 16, 16)), 3, 8, name="pooled")
    g.add("MaxPool", x, kernel_shape=[8, 8], strides=[8, 8])
    assert quantized(g)[1].layers["pooled"].sqnr > 25


@pytest.mark.parametrize("precision", ["a8w8", "a16w8", "fp16", "auto"])
def test_equal_inputs_give_equal_bytes(precision):
    first, second = (quantized(mobile_network(), precision=precision)[0] for _ in range(2))
    assert first.encode() == second.encode()


@pytest.mark.parametrize(("precision", "share"), [("a8w8", 0.28), ("fp16", 0.52)])
def test_weights_shrink(precision, share):
    g = residual_network()
    before = len(Bundle.of(g.model()).encode())
    assert len(quantized(g, precision=precision)[0].encode()) < share * before


def test_shared_weights_are_held_once():
    rng, g = np.random.default_rng(0), Graph()
    x, w = g.input(normal(rng, 4, 256)), g.constant(normal(rng, 256, 256) / 16)
    for _ in range(4):
        x = g.add("Tanh", g.add("MatMul", x, w))
    bundle, _ = quantized(g, precision="a16w8")
    assert len(bundle.encode()) < 1.2 * 256 * 256
    assert sqnr(g, bundle) > 35


def test_bias_correction_and_error_feedback_each_gain():
    rng, g = np.random.default_rng(0), Graph()
    x = g.add("Relu", g.add("Add", g.input(normal(rng, 1, 16, 6, 6)), F32(3)))
    x = g.add("Resize", x, None, F32([1, 1, 4, 4]), mode="linear")  # As smooth as a photograph.
    g.add("Conv", x, normal(rng, 32, 16, 3, 3))
    plain, corrected, both = (
        sqnr(g, quantized(g, precision="a16w8", bias_correction=bias, error_feedback=feedback)[0])
        for bias, feedback in [(False, False), (True, False), (True, True)]
    )
    assert corrected > plain + 6 and both > corrected + 4


def test_observers_differ_in_what_they_clip():
    g = Graph()
    g.add("MatMul", g.input(np.zeros((1024, 64), F32), name="x"), np.eye(64, dtype=F32))
    rng = np.random.default_rng(0)
    feeds = [{"x": rng.laplace(size=(1024, 64)).astype(F32)} for _ in range(4)]
    ramp = {"x": np.linspace(0, 20, 65536, dtype=F32).reshape(1024, 64)}
    tops = {
        observer: run(g, quantized(g, feeds, observer=observer, percentile=99)[0], feeds=ramp)[
            1
        ].max()
        for observer in ("min_max", "least_error", "percentile")
    }
    assert tops["min_max"] == pytest.approx(max(feed["x"].max() for feed in feeds), abs=0.1)
    assert tops["percentile"] == pytest.approx(np.log(100), abs=0.15)
    assert tops["percentile"] + 2 < tops["least_error"] < tops["min_max"] - 1


def test_min_scale_is_a_floor():
    g = Graph()
    g.add("MatMul", g.input(normal(np.random.default_rng(0), 8, 8)), np.eye(8, dtype=F32))
    _, got, _ = run(g, quantized(g, min_scale=0.5)[0])
    assert len(np.unique(got)) > 3 and (got % 0.5 == 0).all()


def network_with_an_outlier():
    """One channel in the middle is 100 times the others, and matters no more than they do."""
    rng, g = np.random.default_rng(0), Graph()
    x = g.add("Relu", dense(g, rng, g.input(normal(rng, 32, 32)), 32, 32))
    gains = F32([100] + [1] * 31)
    x = g.add("MatMul", x, normal(rng, 32, 32) / 6 * gains, name="outlier")
    x = g.add("Mul", x, 1 / gains)
    dense(g, rng, g.add("Relu", dense(g, rng, x, 32, 32)), 32, 32)
    return g


@pytest.mark.parametrize("route", ROUTES)
def test_auto_widens_the_sensitive_layer(route):
    g = network_with_an_outlier()
    assert quantized(g)[1].sqnr < 15
    bundle, result = quantized(g, precision="auto", min_sqnr=25)
    wide = [name for name, layer in result.layers.items() if layer.activation_bits == 16]
    assert "outlier" in wide and len(wide) <= 2
    assert "min_sqnr" in result.layers["outlier"].remark
    assert result.sqnr >= 25 and sqnr(g, bundle, route) >= 24


def test_auto_widens_nothing_if_8_bits_will_do():
    _, result = quantized(residual_network(), precision="auto", min_sqnr=20)
    assert {layer.activation_bits for layer in result.layers.values()} == {8}


@pytest.mark.parametrize(("precision", "remedy"), [("auto", "fp16"), ("a8w8", "auto")])
def test_an_accuracy_out_of_reach_is_an_error(precision, remedy):
    g = residual_network()
    bundle = Bundle.of(g.model())
    before = bundle.encode()
    with pytest.raises(Refused, match=rf"reaches \d+\.\d dB.*min_sqnr is 90.*precision {remedy}"):
        quantize(bundle, samples(g), precision=precision, min_sqnr=90)
    assert bundle.encode() == before


@pytest.mark.parametrize("route", ROUTES)
def test_a_weight_scale_is_widened_so_that_the_bias_fits(route):
    g = Graph()
    x = np.linspace(0, 127.5, 2 * 8 * 8, dtype=F32).reshape(1, 2, 8, 8)  # A scale of 0.5.
    w = np.full((2, 2, 1, 1), 127 * 7.8e-10, F32)
    g.add("Conv", g.input(x), w, F32([5, -4.5]), name="conv")
    bundle, result = quantized(g, [g.feeds], observer="min_max")
    assert "bias fits" in result.layers["conv"].remark
    assert F32(5 / (0.5 * 2**30)).tobytes() in bundle.encode()
    want, got, _ = run(g, bundle, route, g.feeds)
    np.testing.assert_allclose(got, want, atol=9.5 / 255)


def detector(largest):
    rng, g = np.random.default_rng(0), Graph()
    x = g.input(normal(rng, 1, 8, 8, 8))
    boxes = g.add("Mul", g.add("Sigmoid", conv(g, rng, x, 8, 4, 1)), F32(largest))
    g.add("Concat", boxes, g.add("Sigmoid", conv(g, rng, x, 8, 6, 1)), axis=1, name="joined")
    return g


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("precision", ["a8w8", "a16w8"])
@pytest.mark.parametrize(("largest", "bits"), [(675, 0), (100, 16)])
def test_scores_survive_being_joined_to_boxes(largest, bits, precision, route):
    g = detector(largest)
    bundle, result = quantized(g, precision=precision)
    joined = result.layers["joined"]
    assert joined.activation_bits == bits and "far apart" in joined.remark
    want, got, _ = run(g, bundle, route)
    np.testing.assert_allclose(got[:, 4:], want[:, 4:], atol=0.03)
    np.testing.assert_allclose(got[:, :4], want[:, :4], atol=0.03 * largest)


def test_a_clash_that_16_bits_cannot_settle_is_named():
    g = detector(1e5)
    conv(g, np.random.default_rng(0), g.outputs[0], 10, 4, 1)
    joined = quantized(g)[1].layers["joined"]
    assert joined.activation_bits == 16 and "rescale" in joined.remark


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("precision", ["a16w8", "fp16"])
def test_a_constant_mask_of_minus_infinity_still_masks(precision, route):
    rng, g = np.random.default_rng(0), Graph()
    scores = g.add("MatMul", g.input(normal(rng, 16, 32)), normal(rng, 32, 16) / 6)
    g.add("Softmax", g.add("Add", scores, np.triu(np.full((16, 16), -np.inf, F32), 1)))
    want, got, _ = run(g, quantized(g, precision=precision)[0], route)
    np.testing.assert_allclose(got, want, atol=0.01)
    assert not np.triu(got, 1).any()


def test_a_huge_temperature_is_no_mask():
    g = Graph()
    distances = g.input(np.linspace(0, 4e-5, 16, dtype=F32))
    g.add("Softmax", g.add("Mul", distances, F32(-1e5)))
    want, got, _ = run(g, quantized(g, precision="fp16")[0], feeds=g.feeds)
    np.testing.assert_allclose(got, want, rtol=1e-3)


@pytest.mark.parametrize("precision", ["a8w8", "fp16"])
def test_a_model_of_float16_is_quantised_too(precision):
    rng, g = np.random.default_rng(0), Graph()
    x, w = (normal(rng, 64, 64).astype(np.float16) / 4 for _ in range(2))
    g.add("MatMul", g.add("MatMul", g.input(x), w), w.T, name="second")
    bundle, result = quantized(g, precision=precision)
    assert result.layers["second"].weight_bits == {"a8w8": 8, "fp16": 16}[precision]
    assert sqnr(g, bundle) > 30


def test_a_huge_constant_elsewhere_stays_in_float():
    rng, g = np.random.default_rng(0), Graph()
    x = dense(g, rng, g.input(normal(rng, 8, 16)), 16, 16)
    g.add("ReduceMax", g.add("Add", x, F32([[0]] * 5 + [[-3.4e38]] * 3)), np.int64([0]))
    assert sqnr(g, quantized(g)[0]) > 25


def test_integers_are_left_alone():
    rng, g = np.random.default_rng(0), Graph()
    y = dense(g, rng, g.input(normal(rng, 4, 16)), 16, 16)
    counts = g.add("Add", g.input(np.int32([100001, -7])), np.int32([5, 70000]))
    g.outputs = [counts, y]
    want, got, _ = run(g, quantized(g)[0])
    assert got.tolist() == want.tolist() == [100006, 69993]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("precision", ["a8w8", "a16w8", "auto"])
@pytest.mark.parametrize("fill", [0, 0.75])
def test_a_constant_input_and_dead_channels_give_the_right_result(fill, precision, route):
    rng, g = np.random.default_rng(0), Graph()
    w = normal(rng, 8, 4, 1, 1)
    w[:2] = 0
    x = g.input(np.full((1, 4, 5, 5), fill, F32))
    x = g.add("Conv", x, w, F32([0, 2, 1, -1, 3, 0, 1, 2]))
    dead = g.add("Relu", g.add("Conv", x, np.zeros((8, 8, 1, 1), F32)), name="dead")
    g.add("Add", x, conv(g, rng, dead, 8, 8, 1))
    bundle, result = quantized(g, [g.feeds] * 3, precision=precision)
    assert "0 in every sample" in result.layers["dead"].remark
    want, got, _ = run(g, bundle, route, g.feeds)
    np.testing.assert_allclose(got, want, atol=0.01 * np.ptp(want))


@pytest.mark.parametrize("size", [1e6, 1e-7])
def test_fp16_keeps_weights_that_it_cannot_hold(size):
    rng, g = np.random.default_rng(0), Graph()
    g.add("MatMul", g.input(normal(rng, 4, 32)), normal(rng, 32, 32) * F32(size), name="odd")
    bundle, result = quantized(g, [], precision="fp16")
    assert result.layers["odd"].weight_bits == 32 and "FP16" in result.layers["odd"].remark
    assert np.isnan(result.sqnr) and sqnr(g, bundle) > 70


def test_fp16_names_a_result_beyond_its_range():
    rng, g = np.random.default_rng(0), Graph()
    g.add("MatMul", g.input(normal(rng, 4, 32) * 1000), normal(rng, 32, 32) * 100, name="large")
    assert "overflows" in quantized(g, precision="fp16")[1].layers["large"].remark


def partly_quantised():
    rng, g = np.random.default_rng(0), Graph()

    def coded(x, scale):
        coding = F32(scale), np.uint8(128)
        return g.add("DequantizeLinear", g.add("QuantizeLinear", x, *coding), *coding)

    codes = rng.integers(-90, 90, (16, 16), np.int8)
    w = g.add("DequantizeLinear", codes, np.linspace(0.002, 0.004, 16, dtype=F32), axis=1)
    return g, coded(g.add("MatMul", coded(g.input(normal(rng, 8, 16)), 0.25), w, name="old"), 0.5)


@pytest.mark.parametrize("precision", ["a8w8", "a16w8", "auto", "fp16"])
def test_a_quantised_model_keeps_its_scales(precision):
    g, y = partly_quantised()
    g.add("Sigmoid", y)
    before = run(g, Bundle.of(g.model()))[1]
    bundle, result = quantized(g, precision=precision)
    np.testing.assert_array_equal(run(g, bundle)[1], before)
    old = result.layers["old"]
    assert (old.activation_bits, old.weight_bits, result.sqnr) == (8, 8, np.inf)


def test_the_rest_of_a_partly_quantised_model_is_quantised():
    g, y = partly_quantised()
    g.outputs = [dense(g, np.random.default_rng(0), y, 16, 16, name="new"), y]
    bundle, result = quantized(g)
    assert (result.layers["new"].activation_bits, result.layers["new"].weight_bits) == (8, 8)
    assert sqnr(g, bundle) > 35
    assert (bundle.run(g.feeds)[0][1] % 0.5 == 0).all()


@pytest.mark.parametrize("network", NETWORKS)
def test_quantising_twice_changes_no_result(network):
    g = network()
    bundle, _ = quantized(g)
    once = run(g, bundle)[1]
    quantize(bundle, samples(g, seed=2))
    np.testing.assert_array_equal(run(g, bundle)[1], once)


def test_class_indices_are_judged_by_their_scores():
    g = mobile_network()
    bundle = Bundle.of(g.model())
    bundle.argmax(0, 1)
    assert quantize(bundle, samples(g)).sqnr == pytest.approx(quantized(g)[1].sqnr, abs=0.5)
    want, got, _ = run(g, bundle)
    assert (want.argmax(1) == got).mean() > 0.9


def test_no_samples_is_an_error():
    with pytest.raises(Refused, match="no samples to calibrate with; give some"):
        quantized(residual_network(), [])


@pytest.mark.parametrize(("bad", "word"), [(np.nan, "NaN"), (-np.inf, "infinite")])
def test_a_sample_that_is_not_finite_is_named(bad, word):
    g = residual_network()
    feeds = samples(g)
    feeds[5]["input0"].flat[7] = bad
    with pytest.raises(Refused, match=f"'sample5.npz': element 7 of the input 'input0' is {word}"):
        quantized(g, feeds)


def test_a_sample_that_fails_the_model_is_named():
    g = transformer()
    with pytest.raises(Refused, match=r"'sample1.npz'.*index 300 is out of range"):
        quantized(g, [g.feeds, g.feeds | {"ids": np.full((1, 12), 300)}])


def test_a_nan_that_the_model_makes_stays_in_float():
    rng, g = np.random.default_rng(0), Graph()
    logarithms = g.add("Log", dense(g, rng, g.input(normal(rng, 8, 16)), 16, 16), name="log")
    dense(g, rng, logarithms, 16, 16)
    log = quantized(g)[1].layers["log"]
    assert log.activation_bits == 0 and "non-finite" in log.remark


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"precision": "int4"}, r"'int4' is not a value of precision; use one of a8w8\|a16w8"),
        ({"min_sqnr": "nan"}, "use a number from 0 to 200"),
        ({"percentile": "99,9"}, "use a number from 50 to 100"),
        ({"min_scale": 0}, "use a number from 1e-18"),
        ({"bits": 8}, "no setting 'bits'; it has precision, min_sqnr"),
    ],
)
def test_a_bad_setting_is_an_error(settings, words):
    with pytest.raises(Refused, match=words):
        quantized(residual_network(), **settings)


def test_settings_may_be_typed_freely():
    typed = {" Precision": "A16W8 ", "observer": "Min-Max", "bias-correction": "OFF"}
    plain = {"precision": "a16w8", "observer": "min_max", "bias_correction": "false"}
    first, second = (quantized(residual_network(), **each)[0] for each in (typed, plain))
    assert first.encode() == second.encode()
