"""Users' own code, as a value that settings can hold."""

from typing import Any


class Given:
    """An object that a program passed in. Two are equal if they hold the very same one."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Given) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)

    def __str__(self) -> str:
        return str(getattr(self.value, "__name__", type(self.value).__name__))

    def load(self) -> Any:
        return self.value
