import sys
import types
from typing import Any


def after_import_of_torch(action: Any) -> None:
    """Calls the action once the script has imported torch, so that what it sets before the import still counts."""

    def find_spec(name: str, *where: Any) -> Any:
        if name != "torch":
            return None
        others = sys.meta_path[sys.meta_path.index(finder) + 1 :]
        spec: Any = next(filter(None, (other.find_spec(name, *where) for other in others)), None)
        if spec:
            load = spec.loader.exec_module
            spec.loader.exec_module = lambda module: (load(module), action())
        return spec

    finder = types.SimpleNamespace(find_spec=find_spec)
    if "torch" in sys.modules:
        action()
    else:
        sys.meta_path.insert(0, finder)
