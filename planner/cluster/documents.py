"""Files to text, and text to the JSON or YAML documents in it."""

import gc
import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson

from planner.cluster import limits
from planner.cluster.errors import InputError

STDIN = "-"

_TOO_DEEP = f"nested past the limit of {limits.NESTING} levels"
_STARTS_AS_JSON = re.compile(r"\s*[\[{]").match
_NEXT_VALUE = re.compile(r"\S").search
# `kubectl cluster-info dump` prints container logs between its lists.
_LOGS = re.compile(r"^==== START logs for .*?==== END logs for [^\n]*", re.MULTILINE | re.DOTALL)
_TEMPLATE = re.compile(r"\{\{-?\s*(\.[A-Z]|\$|(if|include|range|with|template|toYaml|define|tpl)\b|/\*)")
_DESCRIBE = re.compile(r"^Name: {2,}\S+\s*\n(Roles|Namespace): ", re.MULTILINE)
_GET_TABLE = re.compile(r"\s*(NAMESPACE +)?NAME {2,}[A-Z]")


@contextmanager
def collector_paused() -> Iterator[None]:
    """Loading makes millions of objects and no garbage; the collector would take most of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            if not gc.get_freeze_count():  # this makes them old, without the scan that would come first
                gc.freeze()
                gc.unfreeze()
            gc.enable()


def source_name(path: str | Path) -> str:
    return "standard input" if str(path) == STDIN else str(path)


def check_size(size: int, source: str) -> None:
    if size > limits.FILE_BYTES:
        raise InputError(f"{source}: larger than the limit of {limits.FILE_BYTES >> 30} GiB; split it")


def read_bytes(path: str | Path) -> bytes:
    try:
        if str(path) == STDIN:
            stream = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
        else:
            check_size(Path(path).stat().st_size, str(path))
            stream = Path(path).open("rb")  # noqa: SIM115
        with stream:
            # A pipe has no size to check beforehand.
            chunks: list[bytes] = []
            while chunk := stream.read(max(os.fstat(stream.fileno()).st_size, 2**24)):
                chunks.append(chunk)
                check_size(sum(map(len, chunks)), source_name(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    return b"".join(chunks)


def decode(data: bytes, source: str) -> str:
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise InputError(
            f"{source}: not UTF-8 or UTF-16 text (byte {error.start}); it is binary, or needs saving as UTF-8"
        ) from None
    if "\0" in text:
        raise InputError(f"{source}: a binary file, not text")
    return text


def read_text(path: str | Path) -> str:
    return decode(read_bytes(path), source_name(path))


def read_documents(path: str | Path) -> list[Any]:
    """The non-empty JSON or YAML documents of a file."""
    return parse_documents(read_text(path), source_name(path))


def parse_documents(text: str, source: str) -> list[Any]:
    if _DESCRIBE.search(text, 0, 1000) or _GET_TABLE.match(text):
        raise InputError(
            f"{source}: this is kubectl's text for people; "
            "save `kubectl get nodes,pods --all-namespaces -o json` instead"
        )
    with collector_paused():
        try:
            documents = _parse_json(text) if _STARTS_AS_JSON(text) else _parse_yaml(text)
        except ValueError as error:
            if template := _TEMPLATE.search(text):
                line = text.count("\n", 0, template.start()) + 1
                raise InputError(
                    f"{source}: line {line}: a Helm template that is not rendered; "
                    "run `helm template CHART | packplan COMMAND -`"
                ) from None
            raise InputError(f"{source}: {error}") from None
    return [document for document in documents if document is not None]


def _parse_json(text: str) -> list[Any]:
    try:
        return [orjson.loads(text)]
    except orjson.JSONDecodeError:
        pass
    stream, documents, position = _LOGS.sub("", text), [], 0
    try:
        while start := _NEXT_VALUE(stream, position):
            document, position = json.JSONDecoder().raw_decode(stream, start.start())
            documents.append(document)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except json.JSONDecodeError as error:
        rest = stream[error.pos :].strip()
        if "\n" not in rest and not rest.endswith(("}", "]")):
            raise ValueError(f"line {error.lineno}: the JSON ends early; the file is cut off") from None
        try:
            return _parse_yaml(text)  # YAML's flow style starts the same way
        except ValueError:
            raise ValueError(f"line {error.lineno}, column {error.colno}: not JSON: {error.msg}") from None
    return documents


def _parse_yaml(text: str) -> list[Any]:
    import yaml

    from planner.cluster.yaml_tree import parse_yaml

    try:
        return list(parse_yaml(_LOGS.sub("", text)))
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # libyaml's own limit, met while it looks ahead
            raise ValueError(_TOO_DEEP) from None
        line = error.problem_mark.line if error.problem_mark else 0
        lines = text.split("\n", line + 1)
        hint = "; the file may be cut off" if len(lines) <= line + 1 else ""
        if "\t" in "".join(lines[line : line + 1]):
            hint = "; indent with spaces, not tabs"
        raise ValueError(f"line {line + 1}: not YAML: {error.problem}{hint}") from None
    except yaml.YAMLError as error:
        raise ValueError(f"not YAML: {str(error).splitlines()[0]}") from None
