"""Tells whether a function or an object has changed, as by remembering the rows it has seen."""

# The user's code may raise anything.
# ruff: noqa: BLE001

from __future__ import annotations

import functools
import hashlib
import os
import pickle
import sys
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any


class _Hash:
    def __init__(self) -> None:
        self.sum = hashlib.sha1(usedforsecurity=False)

    def write(self, data: bytes) -> None:
        self.sum.update(data)


def _is_users(module: ModuleType | None) -> bool:
    path = getattr(module, "__file__", None) or sys.prefix
    installed = (sys.prefix, sys.base_prefix, os.path.dirname(__file__))
    return not path.startswith(installed) and "-packages" not in path


def fingerprint(function: Any) -> bytes:
    """Return a digest of all that a function can reach in the user's code.

    What cannot be pickled, such as a library's handle on a model, counts by its identity.
    """
    digest, seen = _Hash(), set()
    todo = [function, *[m for m in list(sys.modules.values()) if _is_users(m)]]
    # The list grows, and keeps its values alive so that their ids are not used again.
    for value in todo:
        if id(value) in seen:
            continue
        seen.add(id(value))
        parts = _parts(value)
        if parts is None:
            try:
                pickle.Pickler(digest, pickle.HIGHEST_PROTOCOL).dump(value)
            except Exception:
                parts = _contents(value)
        digest.write(b"%d " % (id(value) if parts == [] else len(parts or ())))
        todo += parts or ()
    return digest.sum.digest()


def _parts(value: Any) -> list[Any] | None:
    """Return what code holds, or None for data."""
    if isinstance(value, FunctionType):
        cells = [
            cell.cell_contents for cell in value.__closure__ or () if cell != CellType()
        ]
        return [
            *cells,
            *(value.__defaults__ or ()),
            value.__kwdefaults__,
            *vars(value).values(),
        ]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, functools.partial):
        return [value.func, *value.args, *value.keywords.values()]
    if isinstance(value, (ModuleType, type)):
        home = (
            value
            if isinstance(value, ModuleType)
            else sys.modules.get(value.__module__)
        )
        named = vars(value).items() if _is_users(home) else ()
        return [v for name, v in named if not name.startswith("__") or callable(v)]
    return None


def _contents(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, (list, tuple, set)):
        return list(value)
    if _is_users(sys.modules.get(type(value).__module__)):
        return [type(value), *getattr(value, "__dict__", {}).values()]
    return []
