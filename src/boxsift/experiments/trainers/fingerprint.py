"""A digest of a Python callable that is the same in every process, until the callable changes.

Pickle walks the values. Left to itself it records functions and classes by name alone, and
cloudpickle adds paths and random ids, so those are described here.
"""

import dis
import hashlib
import inspect
import pickle
import sys
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from boxsift import storage
from boxsift.experiments.trainers.inputs import Inputs, UnknowableError, is_library

_LONGEST_NAME = 1000
# Each kind of object that stands for a function, and where it keeps that.
_WRAPPERS: dict[type, str] = {
    property: "fget",
    cached_property: "func",
    staticmethod: "__func__",
    classmethod: "__func__",
    type(cache(len)): "__wrapped__",
}


def fingerprint(function: Any, inputs: Inputs) -> str:
    """Of its code, defaults, closure and the globals that it reads. Its files go to `inputs`."""
    hasher = hashlib.sha256()
    try:
        _Describer(SimpleNamespace(write=hasher.update), inputs).dump(function)
    except Exception as error:  # pickling runs the code of any class
        raise UnknowableError(str(error)) from error
    return hasher.hexdigest()


def code_fingerprint(function: Any, inputs: Inputs) -> str:
    """Of its code alone, and of none of the values that it holds."""
    function = inspect.unwrap(getattr(function, "func", function))
    code = getattr(function, "__code__", None) or getattr(function.__call__, "__code__", None)
    return fingerprint(code, inputs)


class _Describer(pickle.Pickler):
    def __init__(self, file: Any, inputs: Inputs) -> None:
        super().__init__(file, protocol=5)
        self._inputs = inputs
        self._seen: dict[Any, int] = {}

    def persistent_id(self, value: Any) -> Any:
        """What to pickle in the value's place, or None for the value itself."""
        if isinstance(value, str | PurePath):
            if len(str(value)) < _LONGEST_NAME:
                self._inputs.add_text(str(value))
            # Equal strings may or may not be one object, and pickle would record which.
            return [str(value).encode(errors="surrogatepass")] if type(value) is str else None
        if type(value) in (set, frozenset):  # their order changes from process to process
            return [storage.digest(sorted(fingerprint(each, self._inputs) for each in value))]
        if isinstance(value, CodeType):
            return self._code(value)
        if isinstance(value, FunctionType | ModuleType | type):
            if value in self._seen:
                return [self._seen[value]]
            self._seen[value] = len(self._seen)
            return self._function(value) if isinstance(value, FunctionType) else self._owner(value)
        for kind, attribute in _WRAPPERS.items():
            if isinstance(value, kind):
                return [kind, getattr(value, attribute)]
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            # Its own pickle holds its address.
            data = value.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy()
            return [str(value.dtype), list(value.shape), value.requires_grad, data]
        return None

    def _code(self, code: CodeType) -> list[Any]:
        if (file := Path(code.co_filename)).suffix == ".py" and file.is_file():
            self._inputs.add_text(str(file))
        for step in dis.get_instructions(code):
            if step.opname == "IMPORT_NAME" and step.argval:
                self._inputs.add_import(step.argval)
        return [code.co_code, list(code.co_consts), list(code.co_names), list(code.co_varnames)]

    def _function(self, function: FunctionType) -> list[Any]:
        code = function.__code__
        held = [cell.cell_contents for cell in function.__closure__ or ()]
        if is_library(Path(function.__globals__.get("__file__") or code.co_filename)):
            self._inputs.add_import(function.__globals__["__name__"])
            return [function.__module__, function.__qualname__, held]
        names = sorted(set(_names_in(code)))
        read = _among(function.__globals__, names)
        modules = [each for each in (*read.values(), *held) if isinstance(each, ModuleType)]
        of_modules = [_among(vars(each), names) for each in modules if _is_users(each)]
        defaults = [function.__defaults__, function.__kwdefaults__]
        return [code, defaults, held, read, of_modules, vars(function)]

    def _owner(self, owner: ModuleType | type) -> list[Any]:
        name = owner.__name__ if isinstance(owner, ModuleType) else owner.__module__
        module = sys.modules.get(name)
        self._inputs.add_import(name)
        if module and _is_users(module) and (file := getattr(module, "__file__", None)):
            self._inputs.add_text(file)
        if isinstance(owner, ModuleType) or (module and not _is_users(module)):
            return [name, owner.__name__]
        members = {
            key: member
            for key, member in vars(owner).items()
            if isinstance(member, FunctionType) or not key.startswith(("__", "_abc_"))
        }
        return [owner.__qualname__, list(owner.__bases__), members]


def _is_users(module: ModuleType) -> bool:
    file = getattr(module, "__file__", None)
    return module.__name__ == "__main__" or (file is not None and not is_library(Path(file)))


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)


def _among(namespace: dict[str, Any], names: list[str]) -> dict[str, Any]:
    return {name: namespace[name] for name in names if name in namespace}
