"""Results out: terminal tables, JSON, YAML, CSV, HTML and manifests."""

from planner.report.formats import notebook_html, render, to_frame, view_of

__all__ = ["notebook_html", "render", "to_frame", "view_of"]
