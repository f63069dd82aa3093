"""Random netlists mean to us what they mean to ngspice, or are refused."""

import os
import random

import pytest

from circuits.errors import NetlistError, SpiceError

pytestmark = pytest.mark.ngspice

SEEDS = range(int(os.environ.get("NETLIST_SEEDS", "120")))
PARAMETERS = ("p", "q", "size")
FUNCTIONS = ("sqrt", "atan", "asinh", "tanh", "abs", "nint", "ceil", "floor")


class Writer:
    """Writes a hierarchy of random devices, each from the port ``a`` to ground."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick, self.count = self.random.choice, 0
        self.scale = self.pick([1, 1, 1e-6])

    def maybe(self, text, chance=0.3):
        return text if self.random.random() < chance else ""

    def term(self, names, depth):
        if depth == 0 or self.maybe("leaf", 0.25):
            return self.pick([*names, *names, "2", "0.5", "1.5e0", "2500m", ".003k"])
        a, b, c = (self.term(names, depth - 1) for _ in range(3))
        comparison = self.pick(["<", "<=", ">", ">=", "==", "!="])
        return self.pick([
            f"{a} + {b}", f"{a}-{b}", f"{a} * {b}", f"{a}*-2", f"(-{a})", f"{a}/(1+abs({b}))",
            f"({a})**2", f"(-({a})^2)", f"pow(abs({a}), 1.5)", f"pwr({a}, 3)", f"max({a}, {b})",
            f"(({a}) {comparison} ({b}) ? {c} : 3)", f"(({a})>1 || ({b})>2 && ({c})<2)",
            f"{self.pick(FUNCTIONS)}(abs({a})+0.01)",
        ])  # fmt: skip

    def factor(self, names=PARAMETERS):
        """An expression from 0.5 to 2.5."""
        return f"(1.5+{self.pick(['sin', 'cos', 'wave'])}({self.term(names, 2)}))"

    def quoted(self, text):
        return self.pick(["{%s}", "'%s'", "{ %s }"]) % text

    def length(self, *microns):
        return f"{self.pick(microns) * 1e-6 / self.scale:.6g}"

    def name(self, letter):
        self.count += 1
        return f"{letter}{self.count}"

    def passive(self):
        kind, unit = self.pick([("r", "100k"), ("c", "1p")])
        value = self.quoted(f"{unit}*{self.factor()}")
        varying = self.quoted(
            f"{unit}*{self.factor()}*(1+{self.pick(['0.2*v(a)', 'v(a,0)**2', 'temper/100'])})"
        )
        size = f"l={self.length(5, 20)} w={self.length(2, 3)}"
        body = self.pick(
            [
                value,
                f"{kind}={value}",
                unit,
                f"{kind}m {size}",
                f"{kind}m {value}",
                f"{kind}={varying}",
            ]
        )
        extras = ["tc1=2m", "tc2=1e-5", "dtemp=7", "m=2"]
        return f"{self.name(kind)} a {self.pick(['0', 'gnd'])} {body} " + " ".join(
            self.maybe(extra, 0.2) for extra in extras
        )

    def device(self):
        fingers = self.maybe("nf=2") + self.maybe(" sa=1u sb=1u", 0.2) + self.maybe(" m=2", 0.1)
        size = f"w={self.length(1, 2, 3)} l={self.length(0.6, 1, 1.0005, 1.5)}"
        drain = self.maybe(f"ad={3e-12 / self.scale**2:g}")
        diode = self.pick(["", "area=2 pj=3", "area=4"])
        return self.pick([
            self.passive(), self.passive(), self.passive(),
            f"{self.name('m')} a a 0 0 binned {size} {fingers} {drain}",
            f"{self.name('m')} a a 0 0 square {self.maybe(size, 0.5)}",
            f"{self.name('d')} a 0 junction {diode}",
        ])  # fmt: skip

    def instance(self, names):
        given = [f"{p}={self.quoted(self.factor())}" for p in PARAMETERS if self.maybe(p, 0.25)]
        self.random.shuffle(given)
        extras = self.maybe("m=3", 0.1), self.maybe("unknown=1", 0.1)
        return " ".join([self.name("x"), "a", self.pick(names), *given, *extras])

    def models(self):
        bins = [
            f".model binned.{index} nmos level=54 version=4.8 lmin={low}u lmax={low + 1}u "
            f"wmin={narrow}u wmax={narrow + 1.9}u vth0={self.quoted('0.2*' + self.factor())}"
            for index, (low, narrow) in enumerate([(0, 0.1), (1, 0.1), (0, 2), (1, 2)])
        ]
        self.random.shuffle(bins)
        level = self.pick([1, 3])
        leak = 1e-17 / (self.scale**2 if level == 3 else 1)
        return [
            *bins,
            f".model square nmos (level=1 vto={self.quoted('0.2*' + self.factor())} kp=1u)",
            f".model junction d level={level} is={leak:g} {self.maybe('area=2')}",
            f".model rm r rsh=20k {self.pick(['', 'dw=.1u', 'narrow=.1u short=.2u', 'dlr=.3u'])} "
            + self.pick(["", "tc1=1m", "tc1=1m tnom=10", "tc2=1e-5 tref=5"]),
            f".model cm c {self.pick(['cox=0.02', 'cj=0.01 cjsw=1e-8', 'thick=2n', 'cap=1p'])} "
            + self.pick(["", "tc1=1m", "narrow=.1u short=.2u", "del=.1u"]),
        ]

    def subcircuit(self, name, inner):
        declared = [f"{p}={self.random.uniform(0.5, 3):.3f}" for p in PARAMETERS]
        declared = self.random.sample(declared, self.pick([1, 2, 3]))
        lines = [f".subckt {name} a {self.maybe('params:')} {declared[0]}"]
        lines += [f".param {text}" for text in declared[1:]]
        lines += [self.device() for _ in range(self.pick([1, 2]))]
        lines += [self.instance(inner) for _ in range(self.pick([1, 2]) if inner else 0)]
        if self.maybe("branch"):
            test = f"{self.pick(PARAMETERS)} {self.pick(['>', '<=', '=', '!='])} 2"
            lines += [f".if ({test})", self.passive(), ".elseif (q > 1.5)", self.passive()]
            lines += [".else", self.passive(), ".endif"]
        if self.maybe("own models", 0.15):
            lines += self.models()
        return [*lines, f".ends {self.maybe(name)}"]

    def saved(self, line):
        """The line as an editor or a netlister may leave it."""
        if line[0] in "rcmdx" and self.maybe("split"):
            line = line.replace(" a ", self.pick([" a\n+ ", " a \\\\\n ", " a\n* note\n+"]), 1)
        line += self.maybe(self.pick([" $ note", " ; note", "// note"]), 0.2)
        return line.upper() if self.maybe("shout", 0.2) else line

    def netlist(self):
        lines = [".param p=2 q=1.25", f".param size={self.quoted(self.factor(['p', 'q']))}"]
        lines += [".func wave(x) {sin(2*x)}", self.maybe(".param q=2"), *self.models()]
        lines += self.models() if self.maybe("again", 0.2) else []
        options = ["tnom=50", "wnflag=1", "defw=3u defl=2u"]
        lines += [self.maybe(f".option {option}") for option in options]
        lines += [f".option scale={self.scale}" if self.scale != 1 else ""]
        leaf = self.subcircuit("leaf", [])
        again = [*(line for line in leaf if line.startswith((".subckt", ".param"))), "r1 a 0 1k"]
        blocks = [[*leaf, *again, ".ends"] if self.maybe("again") else leaf]
        blocks += [self.subcircuit("stage", ["leaf"]), self.subcircuit("c", ["leaf", "stage"])]
        self.random.shuffle(blocks)
        lines += [line for block in blocks for line in block]
        return "\n".join(["* generated", *(self.saved(line.strip()) for line in lines if line), ""])


def test_generated_netlists_draw_the_same_current_both_ways(both_ways, tmp_path):
    compared = 0
    for seed in SEEDS:
        path, temperature = tmp_path / f"seed_{seed}.cir", (27, 70)[seed % 2]
        path.write_text(Writer(seed).netlist())
        try:
            ours = both_ways.flattened(path, temperature=temperature)
        except NetlistError:
            continue
        try:
            theirs = both_ways.direct(path, temperature=temperature)
        except SpiceError:
            continue  # ngspice stumbles over some sound netlists, which then mean nothing to it
        assert ours == pytest.approx(theirs, rel=1e-5, abs=1e-20), path
        compared += 1
    assert compared > 0.6 * len(SEEDS)
