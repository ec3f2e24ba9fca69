"""What `--ray` names."""

import re
from dataclasses import dataclass
from typing import Self

from boxsift.errors import BoxsiftError

LOCAL, AUTO = "local", "auto"
_USUAL_PORT = 6379
_HOST_AND_PORT = re.compile(r"([\w.-]+|\[[0-9a-f:]+\])(?::(\d{1,5}))?", re.ASCII)


@dataclass(frozen=True)
class Address:
    host: str  # or LOCAL or AUTO, which have no port
    port: int | None = None

    @classmethod
    def of(cls, option: str) -> Self:
        text = str(option).strip().lower()
        if text in (LOCAL, AUTO):
            return cls(text)
        match = _HOST_AND_PORT.fullmatch(text)
        if not match or not 0 < (port := int(match[2] or _USUAL_PORT)) < 2**16:
            raise BoxsiftError(
                f"--ray is {option!r}; it must be local, auto, or the HOST:PORT that `ray start "
                "--head` printed. Run boxsift on one of the cluster's machines: ray:// and http:// "
                "addresses do not serve."
            )
        return cls(match[1], port)

    def __str__(self) -> str:
        return f"{self.host}:{self.port}" if self.port else self.host
