"""What is new in a finished table."""

from novelstream.discovery.finding import discover
from novelstream.discovery.result import Discovered

__all__ = ["Discovered", "discover"]
