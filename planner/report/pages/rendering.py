"""A result to its page, and a page to HTML."""

from functools import cache
from importlib import import_module

from jinja2 import Environment, PackageLoader, StrictUndefined

from planner.report.escaping import printable
from planner.results.base import Result
from planner.version import __version__

# The class of a result -> the module and function that make its page. Showing one imports no other job.
_PAGES = {
    "Plan": ("placing", "plan_page"),
    "Comparison": ("placing", "comparison_page"),
    "Rightsizing": ("rightsizing", "rightsizing_page"),
    "Consolidation": ("consolidation", "consolidation_page"),
    "Inspection": ("inspection", "inspection_page"),
    "StudyResult": ("study", "study_page"),
    "Result": ("common", "plain_page"),
}


def page(result: Result) -> str:
    """A whole document."""
    return _render("page.html", result)


def fragment(result: Result) -> str:
    """For a notebook: its styles reach nothing outside it, and the details start folded."""
    return _render("fragment.html", result)


def _render(template: str, result: Result) -> str:
    module, function = next(_PAGES[cls.__name__] for cls in type(result).__mro__ if cls.__name__ in _PAGES)
    content = getattr(import_module(f"{__package__}.{module}"), function)(result)
    return _environment().get_template(template).render(page=content, result=result, version=__version__)


@cache
def _environment() -> Environment:
    return Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
