"""The Python package's public names and signatures, read from its source."""

import ast
from collections.abc import Iterator
from pathlib import Path

from world import Failed, Pair

PACKAGE = "crates/stockade-py/python/stockade"
Function = ast.FunctionDef | ast.AsyncFunctionDef


def check(pair: Pair) -> Iterator[str]:
    old, new = Interface(pair.release.source / PACKAGE), Interface(pair.current.source / PACKAGE)
    if not old.promises:
        raise Failed("the release's package has no public names")
    yield from (f"it is no longer so that {each}" for each in sorted(old.promises - new.promises))
    for path, demands in old.demands.items():
        yield from (f"{path} now {each}" for each in sorted(new.demands.get(path, set()) - demands))


class Interface:
    """A later version may add promises, and take demands away.

    A class that is not exported is described wherever it is reached, so its own name is free.
    """

    def __init__(self, package: Path) -> None:
        files = [*package.glob("*.pyi"), *package.glob("*.py")]
        self.modules = {path.stem: ast.parse(path.read_text()).body for path in files}
        self.promises: set[str] = set()
        self.demands: dict[str, set[str]] = {}
        """By path, what a caller has to give, or to be ready for."""
        self.open_classes: list[ast.ClassDef] = []
        self.exported = {
            f"stockade.{module}.{name}".replace(".__init__", ""): self.find(module, name)
            for module in self.modules
            if _is_public(module)
            for name in self.public_names(module)
        }
        for path, found in self.exported.items():
            self.promises.add(f"{path} exists")
            if found:
                self.describe(path, *found)

    def public_names(self, module: str) -> list[str]:
        names = {_name(node): node for node in self.modules[module]}
        listed = names.pop("__all__", None)
        if isinstance(listed, ast.Assign):
            dunders = [name for name in names if name.startswith("__")]
            return [*ast.literal_eval(listed.value), *dunders]
        return [name for name in names if _is_public(name)]

    def find(self, module: str, name: str) -> tuple[str, ast.stmt] | None:
        """The definition that a name has in a module, through the package's own imports."""
        for node in self.modules.get(module, []):
            if _name(node) == name:
                return module, node
            if isinstance(node, ast.ImportFrom) and node.level and node.module:
                for alias in node.names:
                    if (alias.asname or alias.name) == name:
                        return self.find(node.module, alias.name)
        return None

    def describe(self, path: str, module: str, node: ast.stmt, is_input: bool = False) -> None:
        self.promises.add(f"{path} exists")
        if isinstance(node, ast.ClassDef):
            self.describe_class(path, module, node)
        elif isinstance(node, Function):
            self.describe_function(path, module, node)
        elif isinstance(node, ast.AnnAssign) and (alias := _aliased(node)):
            self.describe_type(path, module, alias, is_input=True)
        elif isinstance(node, ast.AnnAssign):
            self.describe_type(path, module, node.annotation, is_input)
        elif isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant):
            self.promises.add(f"{path} is {node.value.value!r}")

    def describe_class(self, path: str, module: str, node: ast.ClassDef) -> None:
        if node in self.open_classes:
            return
        self.open_classes.append(node)
        lineage = list(self.lineage(path, module, node))
        is_input = f"{path} derives from TypedDict" in self.promises
        demands = self.demands.setdefault(path, set())
        members = {
            _name(member): (home, owner, member)
            for home, owner in reversed(lineage)
            for member in owner.body
            if _is_public(_name(member))
        }
        for name, (home, owner, member) in members.items():
            self.describe(f"{path}.{name}", home, member, is_input)
            if is_input and "total=False" not in map(ast.unparse, owner.keywords):
                demands.add(f"requires the key {name}")
        # Attributes that are only ever assigned.
        for _, owner in lineage:
            for each in ast.walk(owner):
                if isinstance(each, ast.Attribute) and isinstance(each.ctx, ast.Store):
                    if ast.unparse(each.value) == "self" and _is_public(each.attr):
                        self.promises.add(f"{path}.{each.attr} exists")
        self.open_classes.pop()

    def lineage(
        self, path: str, module: str, node: ast.ClassDef
    ) -> Iterator[tuple[str, ast.ClassDef]]:
        yield module, node
        for base in map(ast.unparse, node.bases):
            found = self.find(module, base)
            if found is None or found in self.exported.values():
                self.promises.add(f"{path} derives from {base}")
            if found and isinstance(found[1], ast.ClassDef):
                yield from self.lineage(path, found[0], found[1])

    def describe_function(self, path: str, module: str, node: Function) -> None:
        kind = "a coroutine" if isinstance(node, ast.AsyncFunctionDef) else "a function"
        if "property" in map(ast.unparse, node.decorator_list):
            self.describe_type(path, module, node.returns, is_input=False)
            return
        self.promises.add(f"{path} is {kind}")
        given = node.args
        positional = [*given.posonlyargs, *given.args]
        padding: list[ast.expr | None] = [None] * (len(positional) - len(given.defaults))
        defaults = [*padding, *given.defaults, *given.kw_defaults]
        demands = self.demands.setdefault(path, set())
        for argument, default in zip([*positional, *given.kwonlyargs], defaults, strict=True):
            name = argument.arg
            if argument in positional:
                self.promises.add(f"{path} takes {name} at position {positional.index(argument)}")
            if argument not in given.posonlyargs:
                self.promises.add(f"{path} takes {name} by keyword")
            if default is None:
                demands.add(f"requires {name}")
            else:
                self.promises.add(f"{path} has the default {name}={ast.unparse(default)}")
            self.describe_type(f"{path}({name})", module, argument.annotation, is_input=True)
        for stars, rest in (("*", given.vararg), ("**", given.kwarg)):
            if rest:
                self.describe_type(f"{path}({stars})", module, rest.annotation, is_input=True)
        self.describe_type(f"{path}()", module, node.returns, is_input=False)

    def describe_type(self, path: str, module: str, node: ast.expr | None, is_input: bool) -> None:
        choices = self.choices(path, module, node) if node else set()
        if is_input:
            self.promises.update(f"{path} takes {each}" for each in choices)
        else:
            self.demands[path] = {f"may be {each}" for each in choices}

    def choices(self, path: str, module: str, node: ast.expr) -> set[str]:
        """The members of a union, with aliases expanded."""
        if isinstance(node, ast.BinOp):
            return self.choices(path, module, node.left) | self.choices(path, module, node.right)
        if isinstance(node, ast.Subscript):
            items = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
            inner = [" | ".join(sorted(self.choices(path, module, item))) for item in items]
            return {f"{ast.unparse(node.value)}[{', '.join(inner)}]"}
        name = ast.unparse(node).strip("'")
        found = self.find(module, name)
        if found and isinstance(found[1], ast.AnnAssign) and (alias := _aliased(found[1])):
            return self.choices(path, found[0], alias)
        if found and isinstance(found[1], ast.ClassDef) and found not in self.exported.values():
            self.describe_class(path, found[0], found[1])
            return {"an object"}
        return {name}


def _aliased(node: ast.AnnAssign) -> ast.expr | None:
    return node.value if ast.unparse(node.annotation) == "TypeAlias" else None


def _name(node: ast.stmt) -> str:
    """What a statement defines, if anything."""
    if isinstance(node, ast.ClassDef | Function):
        return node.name
    if isinstance(node, ast.AnnAssign):
        return ast.unparse(node.target)
    return ast.unparse(node.targets[0]) if isinstance(node, ast.Assign) else ""


def _is_public(name: str) -> bool:
    return bool(name) and (not name.startswith("_") or name.endswith("__"))
