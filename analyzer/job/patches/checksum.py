import abc
import copyreg
import ctypes
import dis
import functools
import gc
import glob
import io
import os
import pickle
import random
import sys
import types
import zlib
from typing import Any, Generic


@functools.cache
def names_used(code: types.CodeType) -> list[tuple[str, bool]]:
    """The globals and the imports of a function and of those inside it, and whether each is an import."""
    own = [
        (op.argval, op.opname == "IMPORT_NAME")
        for op in dis.get_instructions(code)
        if op.opname.endswith("_GLOBAL") or op.opname == "IMPORT_NAME"
    ]
    return own + [name for inner in code.co_consts if isinstance(inner, types.CodeType) for name in names_used(inner)]


@functools.cache
def origin_of(module_name: str) -> str:
    """Classifies a module: "own" is the user's, and is searched; "known"; or "other", whose state may be anywhere.

    Known packages keep no state that affects a sample, except for the global generators. Python's library is known,
    except for the modules through which any code can be reached.
    """
    package, module = module_name.partition(".")[0], sys.modules.get(module_name)
    if package in ("numpy", "torch", "torchvision", "PIL"):
        return "known"
    if package in ("sys", "importlib", "ctypes"):
        return "other"
    path = getattr(module, "__dict__", {}).get("__file__") or ""
    is_installed = "-packages/" in path
    if package in sys.builtin_module_names or (
        path.startswith(os.path.dirname(os.__file__) + "/") and not is_installed
    ):
        return "known"
    folders = (folder for folder in sys.path[1:] if path.startswith(folder + "/") and folder != sys.path[0])
    is_installed |= any(glob.glob(glob.escape(folder) + "/*.dist-info") for folder in folders)
    return "other" if package != "__main__" and (is_installed or path.endswith(".so")) else "own"


def pickles_itself(kind: type) -> bool:
    """Whether pickling would run code that is not known. That can change the object, or hide some of its state."""
    methods = {"__reduce__", "__reduce_ex__", "__getstate__", "__getnewargs__", "__getnewargs_ex__"}
    return any(
        origin_of(base.__module__) != "known" and (not methods.isdisjoint(vars(base)) or base in copyreg.dispatch_table)
        for base in kind.__mro__
    )


class Checksum(pickle.Pickler):
    """A checksum of an object and of all that it can reach, through the user's classes, closures and globals too.

    Raises an exception for what has state that cannot be read, such as an open file. `unseen` names something that was
    reached and may have more state than was read.
    """

    MAX_ARRAY_BYTES = 64 << 20

    def __init__(self, root: object) -> None:
        super().__init__(self, protocol=5)
        self.value, self.is_whole, self.unseen = 0, True, ""
        self.classes: dict[type, object] = {}
        self.dump(root)

    def write(self, data: Any) -> None:
        self.value = zlib.crc32(pickle.PickleBuffer(data).raw(), self.value)

    def reducer_override(self, thing: Any) -> Any:
        parts = self.parts_of(thing)
        return NotImplemented if parts is None else (tuple, (), parts)  # as state, the parts may lead back to the thing

    def parts_of(self, thing: Any) -> object:
        """Returns the parts to checksum in place of the object, or None if its own pickle will do."""
        torch, numpy, kind = sys.modules["torch"], sys.modules.get("numpy"), type(thing)
        if isinstance(thing, torch.Tensor):
            return self.parts_of_tensor(thing)
        if numpy and isinstance(thing, numpy.ndarray) and not pickles_itself(kind):
            is_fixed = isinstance(thing, numpy.memmap) and thing.mode == "r"
            is_skipped = is_fixed or self.is_too_large(thing.nbytes)
            return (thing.ctypes.data, thing.shape, thing.strides, thing.dtype) if is_skipped else None
        if isinstance(thing, types.FunctionType):
            return self.parts_of_function(thing)
        if isinstance(thing, types.MethodType):
            return thing.__func__, thing.__self__
        if isinstance(thing, types.BuiltinFunctionType) or kind.__name__ == "cython_function_or_method":
            self.visit(thing.__module__ or "builtins")
            return None
        if isinstance(thing, types.CellType):
            return [thing.cell_contents] if thing != types.CellType() else []
        if isinstance(thing, (staticmethod, classmethod)):
            return [thing.__func__]
        if isinstance(thing, (property, functools.cached_property)):
            return [thing.fget if isinstance(thing, property) else thing.func]
        if isinstance(thing, types.ModuleType):
            origin = self.visit(thing.__name__)
            return self.members_of(thing) if origin == "own" else self.visible_state(origin, vars(thing))
        if isinstance(thing, type):
            return None if thing is tuple else self.parts_of_class(thing)
        return self.parts_of_instance(thing)

    def visit(self, module_name: str) -> str:
        origin = origin_of(module_name)
        if origin == "other":
            self.unseen = self.unseen or f"the package {module_name.partition('.')[0]}"
        return origin

    @staticmethod
    def visible_state(origin: str, namespace: dict[str, Any]) -> object:
        """The generators and files of a package or its object. The rest has caches and locks that mean nothing."""
        if origin != "other":
            return []
        kinds: tuple[type, ...] = random.Random, sys.modules["torch"].Generator, io.BufferedReader, io.FileIO
        if numpy := sys.modules.get("numpy.random"):
            kinds += numpy.Generator, numpy.RandomState
        return [value for value in namespace.values() if type(value) in kinds]

    def parts_of_function(self, function: types.FunctionType) -> object:
        namespace = function.__globals__
        origin = self.visit(namespace.get("__name__") or "__main__")
        if origin != "own":
            return id(function.__code__), function.__closure__, self.visible_state(origin, namespace)
        used = []
        for name, is_import in names_used(function.__code__):
            if is_import:  # if it is relative, it is found through the function's package
                used.append(sys.modules.get(name) or sys.modules.get(namespace.get("__package__") or ""))
            elif name in namespace:
                used.append(namespace[name])
            elif name in ("eval", "exec", "globals", "__import__"):
                self.unseen = self.unseen or f"{name}()"
        return (
            id(function.__code__),
            function.__closure__,
            function.__defaults__,
            function.__kwdefaults__,
            vars(function),
            used,
        )

    def parts_of_class(self, kind: type, is_constructed: bool = True) -> object:
        """Loading may construct a class that it names. For an existing object, `__init__` has run and is left out."""
        parts: list[object] = [id(kind)]
        for base in kind.__mro__:
            if self.visit(base.__module__) == "own":
                members = self.members_of(base)
                parts.append({name: members[name] for name in members if is_constructed or name != "__init__"})
        return parts

    def parts_of_instance(self, thing: Any) -> object:
        kind = type(thing)
        if kind.__module__.startswith(("multiprocessing", "h5py")):
            raise TypeError(f"it would share a {kind.__name__} with other processes")
        if hasattr(kind, "cache_info"):
            self.unseen = self.unseen or f"the cache of {thing.__name__}()"
            return [thing.__wrapped__]
        origin = origin_of(kind.__module__)
        if origin == "known":
            return None
        if kind not in self.classes:
            self.classes[kind] = self.parts_of_class(kind, is_constructed=False)
        try:
            attributes = object.__getattribute__(thing, "__dict__")
        except AttributeError:
            attributes = {}
        if not pickles_itself(kind):
            _, arguments, *state = thing.__reduce_ex__(5)
            return self.classes[kind], attributes, [part for part in arguments if part is not kind], state
        if origin == "other":
            return self.visible_state(origin, attributes)
        for base in kind.__mro__:  # the collector lists all that these hold, but not the state of native types
            is_listed = base in (object, tuple, list, Generic, abc.ABC) or base.__module__.startswith("torch.")
            if not is_listed and origin_of(base.__module__) == "known":
                self.unseen = self.unseen or f"the class {kind.__name__}"
        return self.classes[kind], attributes, [part for part in gc.get_referents(thing) if part is not kind]

    def parts_of_tensor(self, tensor: Any) -> object:
        if tensor.device.type != "cpu":
            raise TypeError("it holds a tensor on the GPU")
        size = tensor.numel() * tensor.element_size()
        if size and not self.is_too_large(size):
            dense = tensor.detach().contiguous()
            self.write((ctypes.c_char * size).from_address(dense.data_ptr()))
        return type(tensor), tuple(tensor.shape), str(tensor.dtype)

    def is_too_large(self, size: int) -> bool:
        self.is_whole &= size <= self.MAX_ARRAY_BYTES
        return size > self.MAX_ARRAY_BYTES

    @staticmethod
    def members_of(owner: object) -> dict[str, object]:
        """Returns the members of a class or module, without Python's own bookkeeping."""
        return {
            name: member
            for name, member in vars(owner).items()
            if not name.startswith(("__", "_abc_")) or isinstance(member, (types.FunctionType, staticmethod))
        }
