"""Every file that a study names, read once. Workers get this and never touch the files."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from planner.batch.scenarios import Scenario
from planner.cluster import InputError
from planner.cluster.documents import read_bytes, read_documents
from planner.cluster.errors import suggest
from planner.cluster.manifests import Manifest, read_manifests
from planner.cluster.pod_classes import fingerprint
from planner.fleet import load_catalog
from planner.fleet.machines import PROVIDERS
from planner.results.reading import read_plan


class Entry(NamedTuple):
    content: Any
    digest: str  # changes with what it says, and not with where it lies


@contextmanager
def at(where: object) -> Iterator[None]:
    """Says in errors which part of the study led to them."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def digest(content: object) -> str:
    return hashlib.sha256(
        content if isinstance(content, bytes) else fingerprint(content, "study")
    ).hexdigest()


class Library:
    def __init__(self, study_file: Path) -> None:
        self._study_file = study_file
        self._entries: dict[tuple[str, str], Entry] = {}

    def get(self, role: str, source: Any) -> Entry:
        """`role` is `manifests`, `fleet` or the name of an option; `source` is what the study says."""
        if role not in _READERS or (role == "catalog" and source.lower() in PROVIDERS):
            return Entry(source, repr(source))
        key = (role, repr(source))
        if key not in self._entries:
            self._entries[key] = _READERS[role](self._find(source) if isinstance(source, str) else source)
        return self._entries[key]

    def options(self, scenario: Scenario) -> dict[str, Entry]:
        found = {}
        for name, (path, value) in scenario.options.items():
            with at(path):
                found[name] = self.get(name, value)
        return found

    def _find(self, name: str) -> Path:
        folder = self._study_file.parent.absolute()
        path = folder / Path(name.replace("\\", "/")).expanduser()
        if not path.exists():
            nearby = [each.name for each in path.parent.glob("*")]
            hint = suggest(path.name, [*nearby, *PROVIDERS])
            raise InputError(f"{name!r}: no such file{hint}; paths are relative to {folder}")
        return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _manifests(source: Any) -> Entry:
    # A folder of inputs may also hold the study, and the results of earlier runs.
    found = [m for m in read_manifests([source]) if m.group != "packplan" and (m.group or m.kind != "Study")]
    return Entry(found, digest([_content_digest(each) for each in found]))


def _content_digest(manifest: Manifest) -> str:
    return digest(fingerprint((manifest.kind, manifest.group, manifest.body), manifest.where))


def _fleet(path: Path) -> Entry:
    plan = read_plan(path)
    if not plan.nodes:
        raise InputError(f"{path}: the plan lists no nodes")
    return Entry(plan, digest(plan.model_dump(include={"nodes", "basis", "workloads"})))


def _catalog(path: Path) -> Entry:
    return _loaded(load_catalog, path)


def _scheduler_config(source: Any) -> Entry:
    from planner.scheduler import load_config

    return _loaded(load_config, source)


def _kubelet_config(source: Any) -> Entry:
    from planner.fleet.kubelet import load_kubelet

    return _loaded(load_kubelet, source)


def _loaded(load: Callable[[Any], object], source: Any) -> Entry:
    return Entry(load(source), digest(read_bytes(source) if isinstance(source, Path) else source))


def _pools(source: Any) -> Entry:
    from planner.fleet.pools_file import load_pools

    load_pools(source)
    if isinstance(source, Path):
        source = [m.body for m in read_manifests([source])] if source.is_dir() else read_documents(source)
    return Entry(source, digest(source))


_READERS: dict[str, Callable[[Any], Entry]] = {
    "manifests": _manifests,
    "fleet": _fleet,
    "catalog": _catalog,
    "scheduler_config": _scheduler_config,
    "kubelet_config": _kubelet_config,
    "pools": _pools,
    "fits": _manifests,
}
