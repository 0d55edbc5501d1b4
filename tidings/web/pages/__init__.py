"""Pages for people: templates, static files, and the headers that keep them safe."""

from tidings.web.pages.rendering import error_page, page, root_of, templates

__all__ = ["error_page", "page", "root_of", "templates"]
