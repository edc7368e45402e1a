"""Reports as pages of HTML, and names that must stay text in every report."""

import json
import re
import unicodedata
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import onnx
import pytest

from programs import HEXLIFT, run
from small_models import CLI, answer, classifier, samples, save_arrays, write_model

NAME = "</title></svg><script>alert(1)</script>\"' onload=x &amp; @%s \x1b[2J\x9b\u202e\né"
AS_TEXT = re.sub("[\x1b\x9b\u202e\n]", "\ufffd", NAME)
TAGS = "html meta title style body h1 h2 h3 p span b dl dt dd div section details summary"
TAGS += " table tr th td svg rect line text"


class Page(HTMLParser):
    """Its text, and the columns of each section's chart."""

    def __init__(self, path):
        super().__init__()
        self.text, self.columns, self.section = "", {}, None
        source = Path(path).read_text()
        assert source.endswith("</html>\n") and not re.search(r"url\(|@import", source)
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        assert tag in TAGS.split() and not {"src", "href", "onload"} & attributes.keys()
        if tag == "section":
            self.section = attributes["id"]
        if tag == "rect":
            self.columns.setdefault(self.section, []).append(attributes)

    def handle_data(self, data):
        self.text += data


def arguments_of(command, model):
    return {
        "run": ("run", model, "samples/00.npy"),
        "explain": ("explain", model),
        "compare": ("compare", model, "samples"),
        "compile": ("compile", model, "-o", "m.hxl", "--calibrate", "samples"),
    }[command]


def oddly_named():
    model = onnx.load(classifier())
    model.graph.node[2].name = model.graph.node[-1].output[0] = model.graph.output[0].name = NAME
    onnx.save(model, "<i>.onnx")
    samples(count=2)
    return "<i>.onnx"


@pytest.mark.parametrize(
    ("command", "charts"),
    [
        ("run", {"placement", "packets"}),
        ("explain", {"placement"}),
        ("compare", {"placement", "packets", "errors"}),
        ("compile", {"placement", "errors"}),
    ],
)
def test_each_command_has_its_charts_and_names_stay_text(command, charts):
    arguments = arguments_of(command, oddly_named())
    result = run(CLI, *arguments, "--report", "r.HTM")
    page = Page("r.HTM")
    assert page.columns.keys() == charts and AS_TEXT in page.text
    assert "nothing ran on a real chip" in page.text.lower()
    assert ("not cycles" in page.text) == ("packets" in charts)
    shown = result.stdout + result.stderr
    assert "<script>" in shown
    assert {c for c in shown if unicodedata.category(c) in ("Cc", "Cf")} == {"\n"}
    printed = answer(*arguments, "--report", "r.html.txt")
    for report in printed, json.loads(Path("r.html.txt").read_text()):
        assert json.dumps(NAME) in json.dumps(report)


def test_the_columns_are_in_proportion_to_the_figures():
    samples(count=1)
    report = answer(*arguments_of("run", classifier()), "--report", "r.html")["report"]
    packets = np.array([node["packets"] for node in report["nodes"] if node["packets"]])
    heights = np.array([float(each["height"]) for each in Page("r.html").columns["packets"]])
    np.testing.assert_allclose(heights, packets / packets.max() * heights.max(), atol=1)


def test_declined_nodes_and_wrong_layers_stand_out():
    signature = "(float[2] x) => (float[2] y)"
    body = "[good] a = Neg(x) [bad] b = {}(a) [dice] y = RandomUniformLike(b)"
    write_model(signature, body.format("Exp"))
    write_model(signature, body.format("Abs"), "float.onnx")
    save_arrays("samples", [[1, 2]])
    flags = "--reference", "float.onnx", "--report", "r.html"
    run(CLI, *arguments_of("compare", "model.onnx"), *flags, status=1)
    page = Page("r.html")
    assert [each["class"] for each in page.columns["errors"]] == ["exact", "wrong"]
    assert sorted(each["class"] for each in page.columns["placement"]) == ["cpu", "hvx", "hvx"]
    assert "Why nodes were left" in page.text


def test_a_failed_job_keeps_the_earlier_page():
    Path("r.html").write_text("earlier")
    for command in "run", "compare":
        run(CLI, command, classifier(), "absent.npy", "--report", "r.html", status=1)
    assert Path("r.html").read_text() == "earlier"


# The page allows no script, so this looks at it from outside, in a frame.
PROBE = """<body><iframe src="r.html" width="1100" height="800"></iframe><script>
onload = () => {
  const page = frames[0].document, all = (what) => [...page.querySelectorAll(what)];
  const inside = (part) => {
    const a = part.getBoundingClientRect(), b = part.closest("svg").getBoundingClientRect();
    return a.width > 0.5 && a.height > 0.5 && a.left >= b.left - 1 && a.right <= b.right + 1 &&
           a.top >= b.top - 1 && a.bottom <= b.bottom + 1;
  };
  document.body.textContent = encodeURIComponent(JSON.stringify({
    columns: ["placement", "packets", "errors"].map((id) => all(`#${id} rect`).length),
    names: all("#nodes td:first-child").map((cell) => cell.textContent),
    hidden: all("rect, svg text").filter((part) => !inside(part)).length,
    scripts: page.scripts.length,
    fetched: frames[0].performance.getEntriesByType("resource").length,
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    background: frames[0].getComputedStyle(page.body).backgroundColor,
  }));
};
</script>"""


def seen_in_chromium(dark):
    Path("probe.html").write_text(PROBE)
    dom = run(
        *("chromium", "--headless", "--no-sandbox", "--user-data-dir=profile"),
        *("--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"),
        f"--blink-settings=preferredColorScheme={int(not dark)}",
        *("--allow-file-access-from-files", "--dump-dom", Path("probe.html").absolute().as_uri()),
    ).stdout
    return json.loads(unquote(re.search("<body>(.*)</body>", dom)[1]))


@pytest.mark.full
@pytest.mark.parametrize(("count", "dark"), [(20, False), (1000, True)])
def test_the_page_in_chromium(count, dark):
    body = " ".join(f"[n{i}] t{i + 1} = Softmax(t{i})" for i in range(count))
    model = onnx.load(write_model(f"(float[4] t0) => (float[4] t{count})", body))
    model.graph.node[0].name = NAME
    onnx.save(model, "model.onnx")
    save_arrays("samples", [[1, 2, 3, 4]])
    run(HEXLIFT, *arguments_of("compare", "model.onnx"), "--report", "r.html")
    seen = seen_in_chromium(dark)
    assert seen["columns"] == [count] * 3 and seen["names"][:2] == [AS_TEXT, "n1"]
    assert (seen["hidden"], seen["scripts"], seen["fetched"], seen["overflows"]) == (0, 0, 0, False)
    assert (int(re.search(r"\d+", seen["background"])[0]) < 128) == dark
