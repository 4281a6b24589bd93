"""What the library refuses, and why. Each message is fit to show to a user."""


class NotEnoughHistoryError(ValueError):
    """There are too few usable readings to fit or to forecast."""


class BadRequestError(ValueError):
    """A period, scenario or method does not suit the asset."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(field, message)
        self.field, self.message = field, message

    def __str__(self) -> str:
        return f"{self.field}: {self.message}"
