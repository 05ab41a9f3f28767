"""Fleet-wide circuit breakers for calls that do not pass the thymus gateway."""

from thymus._decorator import circuit_breaker
from thymus._errors import CircuitOpenError, GatewayRefusedError, GatewayUnavailableError, ThymusError
from thymus._gateway import Gateway, Outcome, Permit

__all__ = [
    "CircuitOpenError",
    "Gateway",
    "GatewayRefusedError",
    "GatewayUnavailableError",
    "Outcome",
    "Permit",
    "ThymusError",
    "circuit_breaker",
]
