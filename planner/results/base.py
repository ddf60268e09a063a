"""What all results share."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

if TYPE_CHECKING:
    import pandas

# Resource name -> cores, bytes or count.
Quantities = dict[str, int | float]


class Model(BaseModel):
    """Attributes are snake_case in Python and camelCase in files."""

    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True, defer_build=True
    )


def optional(alias: str | None = None) -> Any:
    """A field that is left out of files when it is None."""
    return Field(None, alias=alias, exclude_if=lambda value: value is None)


class NotCounted(Model):
    object: str
    reason: str


class Result(Model):
    api_version: Literal["packplan/v1"] = "packplan/v1"
    kind: str
    notes: list[str] = Field(default_factory=list)
    not_counted: list[NotCounted] = Field(default_factory=list)

    @property
    def ok(self) -> bool:
        """False when the command that gives this result exits with 1."""
        return True

    def render(self, output: str = "table") -> str:
        """The result as `table`, `json`, `yaml`, `csv` or `html` text."""
        return str(_report().render(self, output))

    def to_frame(self) -> "pandas.DataFrame":
        """The rows of the CSV output; needs the extra `notebook`."""
        return _report().to_frame(self)

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(self.render())

    def _repr_html_(self) -> str:
        return str(_report().notebook_html(self))


def _report() -> Any:
    """The one import against the grain, so that a result can show itself."""
    return import_module("planner.report")
