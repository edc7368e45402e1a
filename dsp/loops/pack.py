"""The inner loops of dsp/kernels/pack_rows.c, which quantise activations. A vector is a block."""

from body import FORWARDED, Body, Unit, Value


def peaks() -> Body:
    """An iteration folds the magnitudes of 8 blocks into one vector, as hl_fold_all does."""
    b = Body("loop_peaks", "const hl_vec *x, hl_vec *peaks")
    x, out = (b.variable("r", name, changes=True) for name in ("x", "peaks"))
    mask = b.variable("v", "hl_splat(~HL_F32_SIGN)")

    def folded(count: int) -> Value:
        if count == 1:
            magnitude = b.vector(Unit.ALU, f"{{0}} = vand({FORWARDED}, {{1}})", mask)
            b.forward(x, 1)
            return magnitude
        first, second = folded(count // 2), folded(count // 2)
        text = "{0} = vdeal({1}, {2}, {3})"
        dealt = b.vector(Unit.PERMUTE_PAIR, text, second, first, b.constant(-4), width=2)
        return b.vector(Unit.ALU, "{0}.w = vmax({1}.w, {2}.w)", dealt[0], dealt[1])

    b.store(out, folded(8))
    return b


class Quantizer(Body):
    """An iteration takes four blocks, a to d, to bytes.

    Halfwords are precise enough on the way, so two blocks share a vector, and all four share one
    for their exponents.
    """

    def __init__(self, layout: str) -> None:
        parameters = "const hl_vec *x, const uint64_t *inverses, const uint32_t *tops"
        super().__init__(f"loop_quantize_{layout}", f"{parameters}, hl_vec *values, hl_vec *sums")
        x, inverses, tops, values, sums = (
            self.variable("r", name, changes=True)
            for name in ("x", "inverses", "tops", "values", "sums")
        )
        self.ones, self.leading_one = (
            self.variable("v", f"hl_splat_h({n})") for n in ("0x0101", "0x8000")
        )
        (ab_high, ab), (cd_high, cd) = self.pair(x), self.pair(x)
        gaps = self.gaps(ab_high, cd_high, self.load_scalars("++#4", tops, 1))
        factors = self.load_scalars("++#8", inverses, 2)
        ab = self.scaled(ab, ab_high, gaps, factors[0])
        cd_gaps = self.alu("{0}.b = vshuffo({1}.b, {1}.b)", gaps)
        cd = self.scaled(cd, cd_high, cd_gaps, factors[1])
        text = "{0}.b = vasr({1}.h, {2}.h, {3}):rnd:sat"
        words = self.vector(Unit.SHIFT, text, cd, ab, self.constant(7))  # Each is acbd.
        ordered = self.permuted(words, "vdeal.h", "vdeal.b")
        text = "{0}.w = vrmpy({1}.ub, {2}.b)"
        self.store(sums, self.vector(Unit.MULTIPLY, text, self.ones, ordered))
        if layout == "w4":  # Two values of one block, then two of its neighbour.
            ordered = self.permuted(words, "vdeal.b", "vdeal.b", "vshuff.h")
        self.store(values, ordered)

    def alu(self, text: str, *reads: Value) -> Value:
        return self.vector(Unit.ALU, text, *reads)

    def permuted(self, v: Value, *steps: str) -> Value:
        for name, size in (step.split(".") for step in steps):
            v = self.vector(Unit.PERMUTE, f"{{0}}.{size} = {name}({{1}}.{size})", v)
        return v

    def pair(self, x: Value) -> tuple[Value, Value]:
        """The next two blocks' high halfwords, and their significands in Q15."""
        first = self.load(x)
        high = self.alu(f"{{0}}.h = vshuffo({FORWARDED}.h, {{1}}.h)", first)
        text = f"{{0}}.h = vasr({FORWARDED}.w, {{1}}.w, {{2}})"
        middle = self.vector(Unit.SHIFT, text, first, self.constant(8))
        self.forward(x, 2)
        return high, self.alu("{0} = vor({1}, {2})", middle, self.leading_one)

    def gaps(self, ab_high: Value, cd_high: Value, tops: Value) -> Value:
        """How far each significand must be shifted. At 15 nothing is left, as denormals need."""
        ab, cd = (self.alu("{0}.h = vadd({1}.h, {1}.h)", high) for high in (ab_high, cd_high))
        exponents = self.alu("{0}.b = vshuffo({1}.b, {2}.b)", cd, ab)
        top = self.vector(Unit.MULTIPLY, "{0} = vsplat({1})", tops)
        gaps = self.alu("{0}.b = vsub({1}.b, {2}.b)", top, exponents)
        normal = self.alu("{0}.ub = vmin({1}.ub, {2}.ub)", exponents, self.ones)
        denormal = self.alu("{0}.b = vsub({1}.b, {2}.b)", normal, self.ones)
        most = self.variable("v", "hl_splat_h(0x0f0f)")
        gaps = self.alu("{0} = vor({1}, {2})", gaps, denormal)
        return self.alu("{0}.ub = vmin({1}.ub, {2}.ub)", gaps, most)

    def scaled(self, significands: Value, high: Value, gaps: Value, inverses: Value) -> Value:
        """127 / peak * x in Q7. The sign goes to the factor, where a complement is near enough."""
        signs = self.vector(Unit.SHIFT, "{0}.h = vasr({1}.h, {2})", high, self.constant(15))
        factors = self.vector(Unit.MULTIPLY, "{0} = vsplat({1})", inverses)
        factors = self.alu("{0} = vxor({1}, {2})", factors, signs)
        fixed = self.vector(Unit.SHIFT, "{0}.h = vlsr({1}.h, {2}.h)", significands, gaps)
        text = "{0}.h = vmpy({1}.h, {2}.h):<<1:rnd:sat"
        return self.vector(Unit.MULTIPLY_PAIR, text, fixed, factors)


def bodies() -> list[Body]:
    return [peaks(), Quantizer("w4"), Quantizer("w8")]
