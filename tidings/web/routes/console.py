"""The operator's console."""

from tidings.web.console import router

__all__ = ["router"]
