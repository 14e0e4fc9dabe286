"""Finds the code of a step."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any, Callable

from ._imports import avoid_stale_bytecode


class LoadError(Exception):
    """A step cannot be found. Its message says all, so it is shown without a traceback."""


def load_step(step: Mapping[str, Any], params: Mapping[str, str]) -> Callable[..., Any]:
    """Return what the worker calls for each record. A class is built here, once."""
    if step["job"]:
        code = step_of_job(step["job"], step["step"], step["digest"], params)
    else:
        code = _function(step["function"])
    built: Callable[..., Any] = code() if isinstance(code, type) else code
    if not callable(built):
        what = (
            "has no method __call__" if isinstance(code, type) else "is not a function"
        )
        raise LoadError(f"{step['function'] or step['step']} {what}")
    return built


def step_of_job(path: str, step: str, digest: str, params: Mapping[str, str]) -> Any:
    """Return the function or class of a step of a job that is written in Python.

    The arguments are the filter's options job and step, the digest of the graph, and the job's parameters.
    """
    from . import _job

    return _job.load_step(path, step, digest, params)


def _function(name: str) -> Any:
    place, _, attributes = name.rpartition(":")
    if place.endswith(".py"):
        found: Any = import_file(place)
    else:
        sys.path.insert(0, os.getcwd())
        found = importlib.import_module(place)
    for attribute in attributes.split("."):
        if not hasattr(found, attribute):
            own = [
                n
                for n, v in vars(found).items()
                if getattr(v, "__module__", "") == found.__name__
            ]
            raise LoadError(
                f"{place} has no {attribute!r}; it defines {', '.join(own) or 'nothing'}"
            )
        found = getattr(found, attribute)
    return found


def import_file(path: str) -> ModuleType:
    """Import a file once, as the module of its name. It can import those beside it."""
    path = os.path.abspath(path)
    folder, name = os.path.split(os.path.splitext(path)[0])
    while name in sys.modules:
        if getattr(sys.modules[name], "__file__", None) == path:
            return sys.modules[name]
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None or not os.path.isfile(path):
        raise LoadError(f"there is no Python file {path}")
    avoid_stale_bytecode()
    if folder not in sys.path:
        sys.path.insert(0, folder)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    # Not through the cache of bytecode, which misses an edit within the same second.
    with open(path, "rb") as file:
        exec(compile(file.read(), path, "exec", dont_inherit=True), vars(module))  # noqa: S102
    return module


def describe(error: BaseException) -> str:
    """Return an exception with the traceback of the user's code, and without ours."""
    import traceback

    if isinstance(error, LoadError):
        return str(error)
    report, ours = (
        traceback.TracebackException.from_exception(error),
        os.path.dirname(__file__),
    )
    report.stack[:] = [
        f for f in report.stack if not f.filename.startswith((ours, "<frozen imp"))
    ]
    last = "".join(report.format_exception_only()).strip()
    if not report.stack:
        return last
    lines = "".join(report.format()).rstrip().splitlines()
    # Carets point at nothing in a log.
    lines = [line for line in lines if line.strip(" ^~")]
    if lines[-1] == last:  # which comes first
        lines.pop()
    if len(lines) > 60:
        lines[20:-40] = ["  ..."]
    return "\n    ".join([line[:1000] for line in [last.splitlines()[0], *lines]])
