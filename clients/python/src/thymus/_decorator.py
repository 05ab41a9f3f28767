"""The decorator, for plain and async functions."""

import asyncio
import functools
import inspect
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, ParamSpec, TypeVar, cast

from thymus._errors import GatewayUnavailableError, ThymusError
from thymus._gateway import Gateway, Outcome, Permit

_P = ParamSpec("_P")
_R = TypeVar("_R")
_Errors = type[Exception] | tuple[type[Exception], ...]

_log = logging.getLogger("thymus")
# Made on first use, so that the environment may be set after the import.
_default_gateway = functools.cache(Gateway)


@dataclass(frozen=True)
class _Guard:
    name: str
    gateway: Gateway | None
    ignore: _Errors
    when_unavailable: Literal["raise", "call"]

    def enter(self) -> Permit | None:
        try:
            return (self.gateway or _default_gateway()).check(self.name)
        except GatewayUnavailableError as error:
            if self.when_unavailable != "call":
                raise
            _log.warning("calling %s with no breaker: %s", self.name, error)
            return None

    def leave(self, permit: Permit | None, error: BaseException | None) -> None:
        """It never raises, since the call's own result matters more."""
        outcome: Outcome = "failure"
        if error is None or isinstance(error, self.ignore):
            outcome = "success"
        elif isinstance(error, ThymusError) or not isinstance(error, Exception):
            outcome = "cancelled"
        try:
            if permit:
                (self.gateway or _default_gateway()).report(permit, outcome)
        except ThymusError as failure:
            _log.warning("cannot report a call to %s: %s", self.name, failure)


def circuit_breaker(
    name: str,
    *,
    ignore: _Errors = (),
    when_unavailable: Literal["raise", "call"] = "raise",
    gateway: Gateway | None = None,
) -> Callable[[Callable[_P, _R]], Callable[_P, _R]]:
    """Puts the fleet's breaker for `name` around a plain or an async function.

    While the breaker is open, the function is not called and CircuitOpenError is raised. Any
    Exception from it counts as a failure, except those in `ignore`: a caller's own mistakes.
    With no gateway to ask, it raises GatewayUnavailableError, unless `when_unavailable` is "call".
    """
    if not isinstance(name, str):
        raise TypeError('give the breaker a name, as in @circuit_breaker("orders-db")')
    guard = _Guard(name, gateway, ignore, when_unavailable)

    def decorate(function: Callable[_P, _R]) -> Callable[_P, _R]:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("a generator fails after it has returned; decorate the function that reads it")

        @functools.wraps(function)
        def plain(*args: _P.args, **kwargs: _P.kwargs) -> _R:
            permit = guard.enter()
            try:
                result = function(*args, **kwargs)
            except BaseException as error:
                guard.leave(permit, error)
                raise
            guard.leave(permit, None)
            return result

        @functools.wraps(function)
        async def awaited(*args: _P.args, **kwargs: _P.kwargs) -> Any:
            permit = await asyncio.to_thread(guard.enter)
            try:
                result = await cast(Any, function(*args, **kwargs))
            except BaseException as error:
                await asyncio.to_thread(guard.leave, permit, error)
                raise
            await asyncio.to_thread(guard.leave, permit, None)
            return result

        is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
        return cast(Callable[_P, _R], awaited) if is_async else plain

    return decorate
