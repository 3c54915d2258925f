"""The release number, which every model and report records."""

__version__ = "0.2.0"
