"""The check for stalls, on loops that are assembled for it."""

import subprocess

import pytest

from stalls import disassemble, stalls, vector_loops

CASES = {
    "{ v0 = vmem(r0++#1) }\n{ v1.w += vrmpy(v0.ub, r2.b) }": {"latency": 1},
    "{ v1.w = vasl(v0.w, r2) }\n{ v1:0.w = vadd(v3:2.w, v5:4.w) }": {"latency": 1},
    "{ v0 = vmem(r0++#1) }\n{ nop }\n{ v1.w += vrmpy(v0.ub, r2.b) }": {},
    "{ v0 = vmem(r0++#1) }\n{ v1.w = vadd(v0.w, v1.w) }": {},
    "{ v0.tmp = vmem(r0++#1); v1.w += vrmpy(v0.ub, r2.b) }": {},
    "{ v0.w = vadd(v0.w, v1.w) }\n{ vmemu(r0++#1) = v0 }": {"latency": 1, "unaligned": 1},
    "{ r1 = vextract(v0, r2) }\n{ nop }": {"vextract": 1},
    "{ vmem(r0+#1) = v0 }\n{ v1 = vmem(r0+#1) }": {"reload": 1},
    "{ vmem(r0+#1) = v0 }\n{ v1 = vmem(r0+#2) }": {},
}


@pytest.mark.parametrize(("body", "expected"), CASES.items())
def test_each_rule(body, expected):
    source = f"kernel:\nloop0(1f, r3)\n1:\n{body}:endloop0\njumpr r31\n"
    flags = ["--target=hexagon", "-mv68", "-mhvx", "-x", "assembler", "-c", "-o", "loop.o", "-"]
    subprocess.run(["clang-22", *flags], input=source, text=True, check=True)
    (loop,) = vector_loops(disassemble("loop.o"))
    assert loop.name == "kernel" and +stalls(loop.packets) == expected
