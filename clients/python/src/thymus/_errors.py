"""What is raised in place of making a call."""


class ThymusError(Exception):
    """The call was not made."""


class CircuitOpenError(ThymusError):
    """The breaker is open. Another try is worth it after `retry_after` seconds."""

    def __init__(self, component: str, cause: str, retry_after: float) -> None:
        super().__init__(component, cause, retry_after)
        self.component = component
        self.cause = cause
        self.retry_after = retry_after

    def __str__(self) -> str:
        return f"the breaker of {self.component} is open: {self.cause}; try again in {self.retry_after:g} s"


class GatewayUnavailableError(ThymusError):
    """No gateway answered, so it is not known whether the call may be made."""


class GatewayRefusedError(ThymusError):
    """The gateway refused the token or the component's name."""
