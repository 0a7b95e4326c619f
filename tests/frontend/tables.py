"""Lists the entries of the tracer's tables, and notes which of them a trace uses."""

import importlib

import ctpy.frontend.tracing  # noqa: F401 (it fills the tables)
from ctpy.frontend.model import calls, rules
from ctpy.language import stand_ins


def _name(x):
    owner = getattr(x, "__objclass__", x)
    return f"{getattr(owner, '__module__', None)}.{getattr(x, '__qualname__', x)}"


class Watcher:
    """Until `monkeypatch` is undone, the name of each entry that is used goes in `used`."""

    def __init__(self, monkeypatch):
        self.entries, self.used = set(), set()
        for provider in set(stand_ins._providers.values()):
            importlib.import_module(provider)
        for function, rule in rules.RULES.items():
            monkeypatch.setitem(rules.RULES, function, self.rule(f"rule {_name(function)}", rule))
        for kind, methods in rules.OWN_METHODS.items():
            for name, rule in methods.items():
                monkeypatch.setitem(methods, name, self.rule(f"own {_name(kind)}.{name}", rule))
        for kind, indexing in rules.INDEXING.items():
            item = self.function(f"indexing {_name(kind)}", indexing.item)
            monkeypatch.setitem(rules.INDEXING, kind, indexing._replace(item=item))
        for kind, lift in rules.LIFTERS.items():
            monkeypatch.setitem(rules.LIFTERS, kind, self.function(f"lifter {_name(kind)}", lift))
        callers = [
            (test, self.function(f"caller {_name(run)}", run)) for test, run in calls.CALLERS
        ]
        monkeypatch.setattr(calls, "CALLERS", callers)
        self.watch_stand_ins(monkeypatch)

    def function(self, name, function):
        def watched(*arguments):
            self.used.add(name)
            return function(*arguments)

        self.entries.add(name)
        return watched

    def rule(self, name, rule):
        """`run` is not wrapped, since the tracer tells a misfit of arguments by its traceback."""
        used = self.used
        while name in self.entries:  # functions that one closure makes share a name
            name += "'"

        class Watched(rules.Rule):
            @property
            def run(self):
                used.add(name)
                return rule.run

        self.entries.add(name)
        return Watched(*rule)

    def watch_stand_ins(self, monkeypatch):
        """A stand-in is used if it is called straight after it is looked up."""
        call, latest = calls.call, None

        def watched_lookup(original, module):
            nonlocal latest
            latest = original
            return stand_ins.stand_in_for(original, module)

        def watched_call(t, function, *arguments):
            if latest in stand_ins.STAND_INS and stand_ins.STAND_INS[latest] is function:
                self.used.add(f"stand-in {_name(latest)}")
            return call(t, function, *arguments)

        self.entries.update(f"stand-in {_name(original)}" for original in stand_ins.STAND_INS)
        monkeypatch.setattr(calls, "stand_in_for", watched_lookup)
        monkeypatch.setattr(calls, "call", watched_call)
