"""`thymus run` has Python load this first, for the clients that ignore the environment.

Stripe's SDK and the users of `certifi` trust only their own bundle, and `aiohttp` uses no proxy unless it is told to.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any


def _trust_authority(ssl: ModuleType) -> None:
    authority = os.environ.get("THYMUS_CA_FILE")
    load = ssl.SSLContext.load_verify_locations

    def load_with_authority(context: Any, *args: Any, **kwargs: Any) -> None:
        load(context, *args, **kwargs)
        if authority and os.path.exists(authority) and context.protocol != ssl.PROTOCOL_TLS_SERVER:
            load(context, authority)

    ssl.SSLContext.load_verify_locations = load_with_authority


def _use_proxy(aiohttp: ModuleType) -> None:
    aiohttp.ClientSession.__init__.__kwdefaults__["trust_env"] = True


class _AfterImport:
    """Changes a module once the agent has imported it, so that no other program pays for the import."""

    def __init__(self, changes: dict[str, Callable[[ModuleType], None]]) -> None:
        self._changes = changes
        self._finding: set[str] = set()

    def find_spec(self, name: str, *_: object, **__: object) -> importlib.machinery.ModuleSpec | None:
        change = self._changes.get(name)
        if change is None or name in self._finding:
            return None
        self._finding.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._finding.discard(name)
        loader: Any = spec and spec.loader
        if loader:
            execute = loader.exec_module

            def execute_and_change(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:
                    change(module)

            loader.exec_module = execute_and_change
        return spec


def _run_hidden_sitecustomize() -> None:
    """Runs the module of this name that Python would have loaded."""
    here = os.path.dirname(__file__)
    spec = importlib.machinery.PathFinder.find_spec(__name__, [path for path in sys.path if path != here])
    if spec and spec.loader:
        sys.modules[__name__] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


def _install() -> None:
    changes: dict[str, Callable[[ModuleType], None]] = {"ssl": _trust_authority, "aiohttp": _use_proxy}
    for name in changes.keys() & sys.modules.keys():
        changes.pop(name)(sys.modules[name])
    sys.meta_path.insert(0, _AfterImport(changes))


_install()
_run_hidden_sitecustomize()
