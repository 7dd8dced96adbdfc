"""Errors that Holter raises on purpose."""


class HolterError(Exception):
    """Something that the user can put right. The message names the cause and the fix."""


class CorruptDataError(HolterError):
    """Stored or received bytes that are not what their format promises."""


class FutureFormatError(HolterError):
    """Stored or received bytes in a format version that only a newer Holter reads."""
