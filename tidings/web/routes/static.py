"""Styles and scripts."""

from tidings.web.pages.assets import router

__all__ = ["router"]
