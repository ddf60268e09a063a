"""Results as HTML that needs no script and no network."""

from planner.report.pages.rendering import fragment, page

__all__ = ["fragment", "page"]
