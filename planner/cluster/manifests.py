"""Files, folders, archives and Python objects to a flat list of Kubernetes objects."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePath
from typing import Any

from planner.cluster.documents import (
    check_size,
    decode,
    parse_documents,
    read_bytes,
    read_text,
    source_name,
)
from planner.cluster.errors import InputError, closest
from planner.cluster.kinds import KINDS, is_built_in
from planner.cluster.schema import M, validate

Object = dict[str, Any]

_SUFFIXES = (".yaml", ".yml", ".json")
_GROUPS = {name: kind.group for name, kind in KINDS.items()}
_KIND_BY_PLURAL = {kind.plural: name for name, kind in KINDS.items()} | {
    "pvs": "PersistentVolume",
    "pvcs": "PersistentVolumeClaim",
}
_SHORT_NAMES = {
    "deploy": "Deployment",
    "ds": "DaemonSet",
    "rs": "ReplicaSet",
    "sts": "StatefulSet",
    "svc": "Service",
}
_SHORT_NAMES |= {
    "pdb": "PodDisruptionBudget",
    "pvc": "PersistentVolumeClaim",
    "hpa": "HorizontalPodAutoscaler",
}
_LOOKS_LIKE_OBJECTS = re.compile(rb"""^\W*(kind|items)["']?\s*:|"(kind|items)"\s*:""", re.MULTILINE)


@dataclass(slots=True)
class Manifest:
    """One Kubernetes object. `body` may share parts with others: copy before changing it."""

    kind: str
    group: str
    namespace: str  # empty for the cluster-wide kinds that planning reads
    name: str
    body: Object
    source: str

    @property
    def is_core(self) -> bool:
        """Whether this is one of `KINDS`, rather than a custom resource that may share its name."""
        return _GROUPS.get(self.kind) == self.group

    @property
    def title(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"

    @property
    def where(self) -> str:
        return f"{self.source}: {self.title}"

    def spec_as(self, model: type[M]) -> M:
        return validate(model, self.body.get("spec") or {}, self.where, "spec")


Source = str | os.PathLike[str] | Object | Manifest


def read_manifests(sources: Iterable[Source]) -> list[Manifest]:
    """Every object in `sources`: paths, `-` for standard input, objects as dicts, or manifests."""
    manifests: list[Manifest] = []
    for source in sources:
        if isinstance(source, Manifest):
            manifests.append(source)
        elif isinstance(source, dict):
            manifests += _from_named([source], "input")
        elif (path := Path(source)).is_dir():
            manifests += _from_members(_folder(path, set()))
        elif path.name.endswith((".tar.gz", ".tgz", ".tar")):
            manifests += _from_members(_archive(path))
        else:
            name, text = source_name(path), read_text(path)
            if not text or text.isspace():
                raise InputError(f"{name}: empty; did the command that wrote it fail?")
            manifests += _from_named(parse_documents(text, name), name)
    return _without_repeats(manifests)


def _from_named(documents: list[Any], source: str) -> list[Manifest]:
    """What the user named outright has to be Kubernetes objects."""
    found: list[Manifest] = []
    for number, document in enumerate(documents, 1):
        if document and not _collect(document, source, found):
            raise InputError(
                f"{source}: document {number} is not a Kubernetes object: it lacks `kind` or `apiVersion`"
            )
    return found


def _from_members(files: Iterable[tuple[str, bytes]]) -> list[Manifest]:
    """A folder may hold anything; only what looks like Kubernetes objects has to be readable."""
    found: list[Manifest] = []
    for source, data in files:
        try:
            documents = parse_documents(decode(data, source), source)
        except InputError:
            if _LOOKS_LIKE_OBJECTS.search(data.replace(b"\0", b"")):
                raise
            continue
        for document in documents:
            _collect(document, source, found)
    return found


def _is_wanted(path: PurePath) -> bool:
    return path.suffix.lower() in _SUFFIXES and not any(part.startswith(".") for part in path.parts)


def _folder(folder: Path, seen: set[Path]) -> Iterator[tuple[str, bytes]]:
    if (real := folder.resolve()) in seen:  # links may lead in a circle
        return
    seen.add(real)
    try:
        entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from None
    for path in entries:
        if path.is_dir():
            yield from _folder(path, seen)
        elif _is_wanted(PurePath(path.name)) and path.is_file():
            yield str(path), read_bytes(path)


def _archive(path: Path) -> Iterator[tuple[str, bytes]]:
    import tarfile
    import zlib

    try:
        with tarfile.open(path) as archive:
            total = 0
            for member in archive:
                if member.isfile() and _is_wanted(PurePath(member.name)):
                    check_size(total := total + member.size, str(path))
                    if file := archive.extractfile(member):
                        yield f"{path}/{member.name}", file.read()
    except (OSError, EOFError, tarfile.TarError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read as an archive: {str(error).splitlines()[0]}") from None


def _collect(document: Any, source: str, found: list[Manifest], kind: str = "", version: str = "") -> bool:
    """Add the objects of `document` to `found`; False if it is no Kubernetes object at all."""
    if isinstance(document, list):
        # Support bundles hold bare arrays, whose kind only the path tells.
        path = PurePath(source)
        kind = _KIND_BY_PLURAL.get(path.stem.replace("-", "")) or _KIND_BY_PLURAL.get(path.parent.name, "")
        objects = [item for item in document if isinstance(item, dict) and "metadata" in item]
        return bool([item for item in objects if _collect(item, source, found, kind)])
    if not isinstance(document, dict):
        return False
    kind, version = document.get("kind") or kind, str(document.get("apiVersion") or version)
    if not kind or not isinstance(kind, str):
        if "apiVersion" in document and ("items" in document or "metadata" in document):
            raise InputError(f"{source}: an object has `apiVersion` but no `kind`; is the file cut off?")
        return False
    if not version and document.keys().isdisjoint(("metadata", "items", "spec")):
        return False  # such as a chart's values, which may choose a `kind`
    if kind.endswith("List") and ("items" in document or kind == "List"):
        items = document.get("items") or []
        item_kind = kind.removesuffix("List")
        for number, item in enumerate(items if isinstance(items, list) else [items]):
            if item and not _collect(item, source, found, item_kind, version if item_kind else ""):
                raise InputError(f"{source}: {kind}: items[{number}] is not a Kubernetes object")
    else:
        found.append(_manifest(document, kind, version, source))
    return True


def _manifest(body: Object, kind: str, version: str, source: str) -> Manifest:
    try:
        group = _group(kind, version)
    except ValueError as error:
        raise InputError(f"{source}: {error}") from None
    metadata = body.get("metadata")
    if not isinstance(metadata, dict):
        metadata = {}
    name = metadata.get("name")
    namespace = str(metadata.get("namespace") or "default")
    manifest = Manifest(kind, group, namespace, "" if name is None else str(name), body, source)
    if manifest.is_core:
        if not KINDS[kind].namespaced:
            manifest.namespace = ""
        if not manifest.name and not metadata.get("generateName"):
            raise InputError(f"{source}: a {kind} has no metadata.name")
    return manifest


@cache
def _group(kind: str, version: str) -> str:
    """The API group, refusing a slip that would make a placement object pass for something else."""
    group = version.rpartition("/")[0]
    if kind in KINDS:
        expected = KINDS[kind]
        if not version or group in (expected.group, "extensions"):
            return expected.group
        if is_built_in(group) or closest(group, [expected.group], 0.93):
            raise ValueError(f"{kind}: apiVersion: {version!r}: did you mean {expected.api_version!r}?")
    elif is_built_in(group) and kind.removesuffix("List") not in KINDS:
        meant = _SHORT_NAMES.get(kind.lower()) or closest(kind, [*KINDS, "List"], 0.8)
        if meant:
            raise ValueError(f"kind: {kind!r}: unknown kind; did you mean {meant!r}?")
    return group


def _without_repeats(manifests: list[Manifest]) -> list[Manifest]:
    """Objects given twice count once; those with only a generateName are each named."""
    seen: dict[tuple[str, str, str, str], Manifest] = {}
    for number, manifest in enumerate(manifests):
        if not manifest.name:
            metadata = manifest.body.get("metadata")
            prefix = metadata.get("generateName", "") if isinstance(metadata, dict) else ""
            manifest.name = f"{prefix}{number}"
        first = seen.setdefault((manifest.kind, manifest.group, manifest.namespace, manifest.name), manifest)
        if first is not manifest and first.is_core and (field := _difference(first.body, manifest.body)):
            raise InputError(f"{manifest.where}: also in {first.source}, with a different {field}; keep one")
    return list(seen.values())


def _difference(one: Object, other: Object) -> str | None:
    def part(body: Object, path: str) -> Any:
        section, _, key = path.partition(".")
        value = body.get(section)
        return (value.get(key) if key and isinstance(value, dict) else value) or None

    sections = (one.keys() | other.keys()) - {"apiVersion", "kind", "metadata", "status"}
    paths = [*sorted(sections), "status.allocatable", "status.capacity"]
    if one.get("kind") != "Namespace":  # charts each bring their own copy of a shared namespace
        paths.append("metadata.labels")
    return next((path for path in paths if part(one, path) != part(other, path)), None)
