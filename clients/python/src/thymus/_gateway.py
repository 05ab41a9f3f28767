"""Asks a gateway whether a call may be made, and tells it how the call went."""

import http.client
import json
import os
import ssl
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote, urlsplit

from thymus._errors import CircuitOpenError, GatewayRefusedError, GatewayUnavailableError

Outcome = Literal["success", "failure", "cancelled"]

_MOST_ANSWER_BYTES = 65536


@dataclass(frozen=True)
class Permit:
    """Leave to make one call."""

    component: str
    ticket: str
    backup: str | None
    """The backup that an operator has failed the component over to."""
    began: float = field(default_factory=time.monotonic)


def _as_headers(given: dict[str, str]) -> dict[str, str]:
    # http.client's own error would quote the token.
    if not all(value.isascii() and value.isprintable() for value in given.values()):
        raise ValueError("the token and the agent must be printable ASCII")
    return {name: value for name, value in given.items() if value}


class Gateway:
    """A gateway's breaker API. It is safe to share between threads, and each keeps one connection.

    The arguments default to THYMUS_GATEWAY_URL (or else http://127.0.0.1:7420), THYMUS_TOKEN and
    THYMUS_AGENT. `agent` counts only on a gateway that has no tokens. With no token, the file
    THYMUS_TOKEN_FILE is read for each call, since Kubernetes renews it.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        agent: str | None = None,
        timeout: float = 2.0,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self._url = urlsplit(url or os.environ.get("THYMUS_GATEWAY_URL") or "http://127.0.0.1:7420")
        if self._url.scheme not in {"http", "https"} or not self._url.hostname or "@" in self._url.netloc:
            raise ValueError("the gateway's URL must be like http://127.0.0.1:7420, with no credentials in it")
        given = {
            "x-thymus-token": (token or os.environ.get("THYMUS_TOKEN", "")).strip(),
            "x-thymus-agent": (agent or os.environ.get("THYMUS_AGENT", "")).strip(),
        }
        self._fixed_headers = {"content-type": "application/json"} | _as_headers(given)
        self._token_file = None if given["x-thymus-token"] else os.environ.get("THYMUS_TOKEN_FILE")
        self._timeout = timeout
        self._tls = tls
        self._local = threading.local()

    @property
    def _headers(self) -> dict[str, str]:
        if not self._token_file:
            return self._fixed_headers
        try:
            token = Path(self._token_file).read_text(encoding="utf-8-sig").strip()
            return self._fixed_headers | _as_headers({"x-thymus-token": token})
        except (OSError, ValueError):
            # It is no outage, past which a call might be made.
            raise GatewayRefusedError("THYMUS_TOKEN_FILE must name a file that holds a token") from None

    def check(self, component: str) -> Permit:
        """Returns leave to call `component`, or raises a ThymusError."""
        answer = self._post(component, "check", {})
        if not answer.get("allowed"):
            raise CircuitOpenError(component, answer.get("cause") or "", answer.get("retry_after_seconds") or 1)
        return Permit(component, answer["ticket"], answer.get("backup"))

    def report(self, permit: Permit, outcome: Outcome) -> None:
        """Says how the call went. A cancelled call counts as neither a success nor a failure."""
        duration_ms = (time.monotonic() - permit.began) * 1000
        self._post(
            permit.component, "report", {"ticket": permit.ticket, "outcome": outcome, "duration_ms": duration_ms}
        )

    def _post(self, component: str, verb: str, body: dict[str, Any]) -> dict[str, Any]:
        path = f"{self._url.path.rstrip('/')}/_thymus/v1/breakers/{quote(component, safe='')}/{verb}"
        try:
            status, answer = self._exchange(path, json.dumps(body))
        except (OSError, http.client.HTTPException, ValueError) as error:
            fix = "start `thymus dev`, or set THYMUS_GATEWAY_URL"
            raise GatewayUnavailableError(f"no gateway answers at {self._url.netloc} ({error}); {fix}") from error
        if status == http.client.OK:
            return answer
        message = answer.get("error", {}).get("message", f"the gateway answered {status}")
        raise (GatewayRefusedError if status < http.client.INTERNAL_SERVER_ERROR else GatewayUnavailableError)(message)

    def _exchange(self, path: str, body: str) -> tuple[int, dict[str, Any]]:
        # It is put back only after a whole answer, and a forked child must not share its parent's.
        owner, kept = self._local.__dict__.pop("connection", (None, None))
        reused = owner == os.getpid()
        connection = kept if reused else self._connect()
        try:
            connection.request("POST", path, body, self._headers)
            response = connection.getresponse()
            answer = json.loads(response.read(_MOST_ANSWER_BYTES))
        except BaseException as error:
            connection.close()
            # The gateway closes a connection that has been idle.
            if reused and isinstance(error, ConnectionError | ssl.SSLEOFError):
                return self._exchange(path, body)
            raise
        self._local.connection = os.getpid(), connection
        if not isinstance(answer, dict):
            raise http.client.HTTPException("the answer is not a JSON object")
        return response.status, answer

    def _connect(self) -> http.client.HTTPConnection:
        if self._url.scheme == "https":
            return http.client.HTTPSConnection(self._url.netloc, timeout=self._timeout, context=self._tls)
        return http.client.HTTPConnection(self._url.netloc, timeout=self._timeout)
