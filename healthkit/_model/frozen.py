"""The base of the large immutable types that plugins see."""

import dataclasses

import msgspec


class Frozen(msgspec.Struct, frozen=True):
    """A struct that `dataclasses.replace`, `fields` and `asdict` accept.

    `@dataclass` compiles each method from source at import, which a one-shot run would feel.
    """

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(cls, init=False, repr=False, eq=False, match_args=False)
