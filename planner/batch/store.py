"""The output folder. A file is either whole or not there, whenever the run is cut short."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from planner.batch.jobs import Finished, Gist
from planner.batch.library import digest
from planner.cluster import InputError
from planner.cluster.documents import read_documents
from planner.cluster.schema import validate
from planner.results.base import Model
from planner.results.study import StudyResult

_RESULTS = "results.json"
_LONGEST_STEM = 120


class _Receipt(Model):
    """Written after the plan that it vouches for."""

    fingerprint: str
    plan_digest: str
    gist: Gist


class Store:
    def __init__(self, folder: Path, names: Sequence[str]) -> None:
        self._folder, self._receipts = folder, folder / ".receipts"
        self._files = _file_names(names)
        for each in (folder / "plans", self._receipts):
            try:
                each.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise InputError(f"--out {folder}: {error.strerror}") from None

    def plan_file(self, name: str) -> str:
        return f"plans/{self._files[name]}"

    def find(self, name: str, fingerprint: str) -> Gist | None:
        """What an earlier run found for this very scenario, if its plan is still as it was written."""
        with suppress(OSError, ValidationError):
            receipt = _Receipt.model_validate_json((self._receipts / self._files[name]).read_bytes())
            if receipt.fingerprint == fingerprint:
                intact = receipt.plan_digest == digest((self._folder / self.plan_file(name)).read_bytes())
                return receipt.gist if intact else None
        return None

    def keep(self, name: str, fingerprint: str, finished: Finished) -> None:
        self._write(self._folder / self.plan_file(name), finished.document)
        receipt = _Receipt(fingerprint=fingerprint, plan_digest=digest(finished.document), gist=finished.gist)
        self._write(self._receipts / self._files[name], receipt.model_dump_json().encode())

    def forget(self, name: str) -> None:
        """An earlier plan must not pass for that of a scenario which has now failed."""
        (self._folder / self.plan_file(name)).unlink(missing_ok=True)

    def strays(self) -> list[str]:
        """Plans of scenarios that the study no longer has."""
        return sorted({path.name for path in self._folder.glob("plans/*.json")} - set(self._files.values()))

    def publish(self, result: StudyResult) -> None:
        for file, output in ((_RESULTS, "json"), ("results.csv", "csv"), ("report.html", "html")):
            self._write(self._folder / file, result.render(output).encode())

    def _write(self, path: Path, content: bytes) -> None:
        partial = self._receipts / f"{os.getpid()}.partial"
        try:
            partial.write_bytes(content)
            partial.replace(path)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}; a rerun keeps what has finished") from None


def read_results(folder: Path) -> StudyResult:
    path = folder / _RESULTS
    if not path.is_file():
        raise InputError(f"--baseline {folder}: has no {_RESULTS}; name the --out folder of a finished run")
    return validate(StudyResult, next(iter(read_documents(path)), {}), str(path))


def _stem(name: str) -> str:
    plain = name.replace(", ", ",").replace("%", "pct")
    return re.sub(r"[^A-Za-z0-9.=,+_-]+", "-", plain)[:_LONGEST_STEM].strip(".-")


def _file_names(names: Sequence[str]) -> dict[str, str]:
    """Safe on any file system, and distinct also where case does not count."""
    stems = {name: _stem(name) for name in names}
    uses = Counter(stem.lower() for stem in stems.values())
    return {
        name: f"{stem}.json" if stem and uses[stem.lower()] == 1 else f"{stem}_{digest(name)[:8]}.json"
        for name, stem in stems.items()
    }
