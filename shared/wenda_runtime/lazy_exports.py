"""Lets a facade module re-export names without importing them until they are used."""

import ast
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path


def build_lazy_getattr(module_name: str) -> Callable[[str], object]:
    """Return a module `__getattr__` (PEP 562) that resolves the module's `from ... import` statements on use.

    The facade lists its imports once, under `if TYPE_CHECKING`, where type checkers and editors see them too.
    """

    def load_attribute(name: str) -> object:
        source_module_name = find_exports(module_name).get(name)
        if source_module_name is None:
            raise AttributeError(f"module {module_name!r} has no attribute {name!r}")
        value: object = getattr(import_module(source_module_name), name)
        setattr(sys.modules[module_name], name, value)
        return value

    return load_attribute


@cache
def find_exports(module_name: str) -> dict[str, str]:
    """Map each name that a facade imports under `if TYPE_CHECKING` to the module that defines it."""
    tree = ast.parse(Path(str(sys.modules[module_name].__file__)).read_bytes())
    (block,) = (statement for statement in tree.body if isinstance(statement, ast.If))
    return {
        alias.name: str(statement.module)
        for statement in block.body
        if isinstance(statement, ast.ImportFrom)
        for alias in statement.names
    }
