"""A snapshot as metrics, JSON, text or HTML."""
