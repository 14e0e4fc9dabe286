"""Loads a job.py: on rank 0, to tell the engine its job file, and again in every worker."""

from __future__ import annotations

import ast
import inspect
import json
import os
import sys
from collections.abc import Iterator, Mapping
from functools import partial
from types import ModuleType
from typing import Any, Callable

from . import _functions, _graph, _identity, _imports, _main
from ._captured import digest
from ._dataset import Dataset, Groups
from ._graph import JobError, Place
from ._jobfile import Table, lines_of, tables_of
from ._loading import LoadError, describe, import_file
from ._parameters import Parameters, SetError

_RESULT = 3  # the descriptor on which the engine takes the job


def function_of(module: ModuleType, tree: ast.Module) -> Callable[..., Any]:
    """Return the function that the file gives to ws.main, or else the one named job."""
    names = [
        call.args[0].id
        for call in ast.walk(tree)
        if isinstance(call, ast.Call) and _named(call.func, module) is _main.main
        if len(call.args) == 1 and isinstance(call.args[0], ast.Name)
    ]
    place = Place(module.__file__ or "", 0)
    if len(set(names)) > 1:
        raise JobError("ws.main gets several functions, but a file is one job", place)
    function = vars(module).get([*names, "job"][0])
    if not inspect.isfunction(function):
        raise JobError(
            "the file has no job; write def job() at its top level, and end it with ws.main(job)",
            place,
        )
    return function


def _named(node: ast.expr, module: ModuleType) -> Any:
    if isinstance(node, ast.Attribute):
        owner = _named(node.value, module)
        return vars(owner).get(node.attr) if isinstance(owner, ModuleType) else None
    return vars(module).get(node.id) if isinstance(node, ast.Name) else None


def parse(path: str) -> ast.Module:
    with open(path, "rb") as file:
        return ast.parse(file.read(), path)


class Job:
    def __init__(self, path: str) -> None:
        self.path = os.path.abspath(path)
        self.environment = dict(os.environ)
        _imports.jobs.add(self.path)
        module, tree = import_file(self.path), parse(self.path)
        self.source = _identity.Source(self.path, module.__name__, tree)
        self.function = function_of(module, tree)
        code = inspect.unwrap(self.function).__code__
        self.place = Place(code.co_filename, code.co_firstlineno)
        self.parameters = Parameters(self.function, self.place)

    def build(self, texts: Mapping[str, str]) -> None:
        folder = os.getcwd()
        with _graph.building() as graph:
            self.function(**self.parameters.values(texts))
        if os.getcwd() != folder:
            raise JobError(
                "job() changes the working directory, but the job's paths start at the one "
                "that it was run in; give whole paths",
                self.place,
            )
        self.tables = tables_of(graph, self.place)
        self.steps = {n.name: n for n in graph.nodes.values() if n.code is not None}
        for step in self.steps.values():
            _functions.check_variables(step)
        self.given = {name: _identity.shared(n) for name, n in self.steps.items()}

    def fingerprints(self) -> Iterator[tuple[str, Place]]:
        """Yield one for each table, with all that job() has given its function."""
        for table in self.tables:
            lines = [line for line, _ in lines_of(table)]
            given = self.given.get(table.name, {}) if table.section == "filters" else {}
            yield digest(*lines, *given.values())[:8], table.place

    def job_file(self, texts: Mapping[str, str]) -> list[tuple[str, Place]]:
        graph = " ".join(mark for mark, _ in self.fingerprints())
        changed = [
            kv for kv in os.environ.items() if kv not in self.environment.items()
        ]
        common = {
            "the set of installed packages": digest(*_imports.installed()),
            "the environment": digest(*map("=".join, sorted(changed))),
        }
        modules = _imports.users_files(self.path)
        keys = {
            step.name: {
                "job": self.path,
                "step": step.name,
                **({"modules": modules} if modules else {}),
                "digests": {**found, **common, "graph": graph},
            }
            for step, found in _identity.identify(
                self.source, self.function, texts, self.steps.values()
            )
        }
        lines = [("edition = 2", self.place)]
        params = Table("params", "", dict(texts), self.place)
        for table in [params, *self.tables]:
            more = keys.get(table.name, {}) if table.section == "filters" else {}
            table = table._replace(keys={**table.keys, **more})
            lines += [("", table.place), *lines_of(table)]
        return lines


_loaded: dict[str, Job] = {}


def load_step(path: str, name: str, graph: str, params: Mapping[str, str]) -> Any:
    """Return the function of a step, or the instance of its class."""
    if path not in _loaded:
        job = Job(path)
        job.build(params)
        _compare(job, graph.split())
        _loaded[path] = job
    code = _loaded[path].steps[name].code
    return (
        code()
        if _functions.is_built(code)
        else partial(code)
        if isinstance(code, type)
        else code
    )


def _compare(job: Job, theirs: list[str]) -> None:
    mine = list(job.fingerprints())
    if [mark for mark, _ in mine] != theirs:
        places = [place for mark, place in mine if mark not in theirs]
        file, line = [*places, job.place][0]
        raise LoadError(
            f"{_short(file)}:{line}: in this worker job() builds another graph than on rank 0. "
            "Unless the file has been edited since, its steps or their values depend on the time, "
            "on chance, on the host or on the order of a set. Make such a value the default "
            "of a parameter, since workers get those from rank 0"
        )


def _short(file: str) -> str:
    return file.removeprefix(os.getcwd() + os.sep)


def _place_of(error: BaseException, path: str) -> Place:
    import traceback

    if isinstance(error, JobError):
        return error.place
    if isinstance(error, SyntaxError) and os.path.isfile(error.filename or ""):
        return Place(error.filename or "", error.lineno or 0)
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno or 0 for frame in frames if frame.filename == path]
    return Place(path, [0, *lines][-1])


def _explain(error: BaseException) -> str:
    if isinstance(error, JobError):
        return str(error)
    if isinstance(error, SyntaxError) and os.path.isfile(error.filename or ""):
        return f"{type(error).__name__}: {error.msg}"
    owner = getattr(error, "obj", None)  # of an AttributeError, since Python 3.10
    if isinstance(owner, (Dataset, Groups)) or owner is sys.modules[__package__]:
        public = [name for name in dir(owner) if not name.startswith("_")]
        return _graph.unknown("step", getattr(error, "name", ""), public)
    text = describe(error)
    # The place says as much as a traceback of one line.
    return text if text.count("\n      File ") > 1 else text.split("\n    Traceback")[0]


def describe_job(name: str, sets: list[str]) -> dict[str, Any]:
    """Return a job file with the place that each line comes from, or else an error."""
    path = os.path.abspath(name)

    def where(place: Place) -> str:
        file = name if place.file == path else _short(place.file)
        return f"{file}:{place.line}" if place.line else file

    _imports.note_opened_sources()
    try:
        job = Job(path)
        texts = job.parameters.settle(dict(s.split("=", 1) for s in sets))
        job.build(texts)
        lines = job.job_file(texts)
    except SetError as e:
        return {"error": str(e)}
    except (Exception, SystemExit) as e:  # noqa: BLE001
        return {"error": f"{where(_place_of(e, path))}: {_explain(e)}"}
    return {
        "text": "".join(line + "\n" for line, _ in lines),
        "places": [where(place) for _, place in lines],
    }


def main() -> None:
    os.set_inheritable(_RESULT, False)
    name, *sets = sys.argv[1:]
    del sys.argv[1:]  # as in a worker
    if hasattr(sys, "set_int_max_str_digits"):
        sys.set_int_max_str_digits(0)
    try:
        result = describe_job(name, sets)
    except KeyboardInterrupt:
        result = {"error": f"{name}: interrupted"}
    with open(_RESULT, "w") as out:
        json.dump(result, out)
    sys.stdout.flush()
    os._exit(0)  # a thread that the job has started must not keep the engine waiting
