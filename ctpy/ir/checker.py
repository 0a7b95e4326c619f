"""What well-formed IR is. The pipeline checks the traced IR; tests check it after every pass."""

from __future__ import annotations

from ctpy.ir.nodes import Block, Function, If, Jump, Loop, Scope, Statement, Value, ends


class MalformedIR(Exception):
    """A fault in ctpy, not in the user's code."""


def check(function: Function) -> None:
    _Checker().block(function.body)


class _Checker:
    def __init__(self) -> None:
        self.visible: set[Value] = set()
        self.scopes: set[Scope] = set()

    def use(self, *values: Value) -> None:
        for value in values:
            if value.code not in ("const", "undefined") and value not in self.visible:
                raise MalformedIR(
                    f"`{value.code}` from {value.position.place} is used outside its block"
                )

    def block(self, block: Block, last_uses: list[Value] | None = None) -> None:
        defined: list[Value] = []
        for index, statement in enumerate(block):
            if index + 1 < len(block) and ends([statement]):
                raise MalformedIR("a statement follows the end of its block")
            results = self.statement(statement)
            defined += results
            self.visible.update(results)
        if last_uses and not ends(block):
            self.use(*last_uses)
        self.visible.difference_update(defined)

    def statement(self, statement: Statement) -> list[Value]:
        if isinstance(statement, Value):
            self.use(*statement.arguments, *[statement.guard] if statement.guard else [])
            return [statement]
        if isinstance(statement, If | Scope) and not ends(statement.body):
            raise MalformedIR("control falls out of an `If` or a `Scope`")
        if isinstance(statement, If):
            self.use(statement.condition)
            self.block(statement.body)
        elif isinstance(statement, Scope):
            self.scopes.add(statement)
            self.block(statement.body)
            self.scopes.remove(statement)
            return statement.phis
        elif isinstance(statement, Loop):
            if not len(statement.phis) == len(statement.starts) == len(statement.nexts):
                raise MalformedIR("a loop's phis do not match their values")
            self.use(*statement.starts)
            self.visible.update(statement.phis)
            self.block(statement.body, statement.nexts)
            self.visible.difference_update(statement.phis)
        elif isinstance(statement, Jump):
            if statement.target not in self.scopes:
                raise MalformedIR("a jump leaves a scope that it is not in")
            if len(statement.values) != len(statement.target.phis):
                raise MalformedIR("a jump's values do not match its scope")
            self.use(*statement.values)
        return []
