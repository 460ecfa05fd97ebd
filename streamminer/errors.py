"""The errors that streamminer raises on purpose."""


class StreamminerError(Exception):
    """Base of every error that carries a message for the user instead of a traceback."""


class InputError(StreamminerError, ValueError):
    """A setting, an argument or a file cannot be used as it is."""


class BudgetError(StreamminerError, ValueError):
    """The thresholds give more itemsets or rules than the budget allows."""

    def __init__(self, message: str, *, min_count: int | None = None) -> None:
        super().__init__(message)
        self.min_count = min_count
        """The lowest count that fits, once it has been searched for."""


class UnavailableError(StreamminerError):
    """A server did not answer. A write that raised this may or may not have been applied."""


class StateError(StreamminerError):
    """Kafka or Redis holds something that waiting will not put right."""
