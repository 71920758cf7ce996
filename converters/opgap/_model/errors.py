"""The errors that opgap raises. Each message names the place, the problem and the next step."""


class OpgapError(Exception):
    """Base of every error that opgap raises on purpose."""


class InputError(OpgapError):
    """An input is missing, empty, unknown or too damaged to use."""


class NoProfileError(InputError):
    """A folder or an archive holds nothing that opgap knows. To a batch, that is no failure."""


class OutputError(OpgapError):
    """An output could not be written. Any earlier file of that name is untouched."""


class UsageError(OpgapError, ValueError):
    """An argument's value makes no sense."""


def quoted(text: object, width: int = 60) -> str:
    """Text from a profile, cut short enough to stand in a one-line message."""
    value = str(text)
    return f'"{value[:width]}..."' if len(value) > width else f'"{value}"'
