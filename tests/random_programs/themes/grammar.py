"""Expands templates, in which `$name` stands for any one of the templates of that name."""

import re
import textwrap
from typing import NamedTuple

_SYMBOL = re.compile(r"\$(\w+)")
_DEEPEST = 3  # blocks within blocks


class Theme(NamedTuple):
    """Templates by name. These names are special:

    - `simple` and `compound` are statements. `$block` is a few of them.
    - `definitions`, `setup` and `results` stand for one template from every theme.
    - `$in_NAME` is a block in which the rules `inside[NAME]` are added.
    """

    rules: dict
    inside: dict = {}  # noqa: RUF012
    replaced: tuple = ()  # names whose templates from other themes are dropped


class Writer:
    def __init__(self, random, themes):
        self.random, self.themes, self.depth = random, themes, 0
        self.rules, self.inside = {}, {}
        for theme in themes:
            self.rules = _joined(self.rules, theme.rules)
            for name, rules in theme.inside.items():
                self.inside[name] = _joined(self.inside.get(name, {}), rules)
        for theme in themes:
            self.rules |= {name: theme.rules[name] for name in theme.replaced}

    def module(self):
        return self.expand("$module") + "\n"

    def expand(self, template):
        lines = []
        for line in textwrap.dedent(template).strip("\n").rstrip().split("\n"):
            text = _SYMBOL.sub(lambda found: self.symbol(found[1]), line.lstrip())
            lines.append(textwrap.indent(text, line.removesuffix(line.lstrip())))
        return "\n".join(lines)

    def symbol(self, name):
        if name == "block":
            return self.block()
        if name.startswith("in_"):
            before = self.rules
            self.rules = _joined(before, self.inside[name.removeprefix("in_")])
            text, self.rules = self.block(), before
            return text
        if name in ("definitions", "setup", "results"):
            parts = (theme.rules[name] for theme in self.themes if name in theme.rules)
            separator = ", " if name == "results" else "\n"
            return separator.join(self.expand(self.random.choice(each)) for each in parts)
        return self.expand(self.random.choice(self.rules[name]))

    def block(self):
        """The deeper it is, the shorter and plainer."""
        self.depth += 1
        count = self.random.randint(2, 4) if self.depth == 1 else self.random.randint(1, 2)
        nesting = 0.6 * (_DEEPEST - self.depth) / (_DEEPEST - 1)
        names = ["compound" if self.random.random() < nesting else "simple" for _ in range(count)]
        text = "\n".join(map(self.symbol, names))
        self.depth -= 1
        return text


def _joined(rules, more):
    return rules | {name: (*rules.get(name, ()), *templates) for name, templates in more.items()}
