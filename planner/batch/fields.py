"""The kinds of value in a study file."""

import re
from fractions import Fraction
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, ConfigDict, PlainValidator

from planner.cluster.schema import Schema

_NUMBER = r"(\d{1,7}(?:\.\d{1,20})?|\.\d{1,20})"
_TIMES = re.compile(rf"{_NUMBER} ?[xX\u00d7]|[xX\u00d7] ?{_NUMBER}").fullmatch
_PERCENT = re.compile(rf"([+-]) ?{_NUMBER} ?%").fullmatch


class Strict(Schema):
    """A part of a study, in which every unknown key is an error."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)
    likeness = 0.75


def one_or_more(item: Any) -> BeforeValidator:
    """For a list whose only entry may be given without the list."""

    def listed(value: object) -> object:
        return [each for each in value if each is not None] if isinstance(value, list | tuple) else [value]

    return BeforeValidator(listed, json_schema_input_type=list[item] | item)


class Amount(NamedTuple):
    """So many times what there is, or else a number outright."""

    value: Fraction
    relative: bool = True


def _meant(number: str) -> Fraction:
    """1.1400000000000001, as a script writes it, must not round a hundred replicas up to 115."""
    return Fraction(number).limit_denominator(10**6)


def _factor(value: object) -> Amount:
    text = str(value).strip()
    if times := _TIMES(text):
        return Amount(_meant(times[1] or times[2]))
    if percent := _PERCENT(text):
        if (factor := 1 + _meant(percent[1] + percent[2]) / 100) < 0:
            raise ValueError("cannot take away more than 100%")
        return Amount(factor)
    raise ValueError("should be a factor such as 2x or 0.5x, or a change such as +30% or -10%")


def _factor_or_count(value: object) -> Amount:
    if re.fullmatch(r"\d{1,9}", text := str(value).strip()):
        return Amount(Fraction(text), relative=False)
    return _factor(value)


def path_or_content(value: object) -> object:
    if not isinstance(value, str | dict):
        raise ValueError("should be a path, or what the file would hold")
    return value


PathOrContent = Annotated[Any, PlainValidator(path_or_content, json_schema_input_type=str | dict[str, Any])]
Factor = Annotated[Amount, PlainValidator(_factor, json_schema_input_type=str)]
FactorOrCount = Annotated[Amount, PlainValidator(_factor_or_count, json_schema_input_type=str | int)]
