"""The base of the value dataclasses that every command loads."""


class Value:
    """Compared, hashed and shown by its fields. A subclass is declared with `eq=False, repr=False`.

    `dataclass` would write and compile these three methods for each class, at every start.
    """

    def __eq__(self, other: object) -> bool:
        return vars(self) == vars(other) if type(other) is type(self) else NotImplemented

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"
