"""The JSON Schemas in models/. `python -m tests.batch.test_schemas` writes them anew."""

import json
from pathlib import Path

import jsonschema
import pytest
import yaml

import planner
from planner.batch.study import Study

ROOT = Path(__file__).parents[2]
MODELS = {"study": Study, "study-result": planner.StudyResult, "plan": planner.Plan, "check": planner.Check}
STUDIES = [path for path in sorted(ROOT.glob("instances/**/*.yaml")) if "\nkind: Study\n" in path.read_text()]


def schema_of(name):
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **MODELS[name].model_json_schema()}


def stored(name):
    return json.loads((ROOT / f"models/{name}.schema.json").read_text())


@pytest.mark.parametrize("name", MODELS)
def test_the_stored_schema_is_that_of_the_model(name):
    assert stored(name) == schema_of(name), __doc__


@pytest.mark.parametrize("path", STUDIES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_the_examples_meet_the_schema_and_a_slip_does_not(path):
    study = yaml.safe_load(path.read_text())
    jsonschema.validate(study, stored("study"))
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(study | {"scenarios": [{"name": "a", "looseZone": "b"}]}, stored("study"))


def test_what_a_study_writes_meets_the_schemas(instances, tmp_path):
    result = planner.run_study(instances / "shop-growth.yaml", tmp_path)
    jsonschema.validate(json.loads((tmp_path / "results.json").read_text()), stored("study-result"))
    jsonschema.validate(json.loads((tmp_path / result.scenarios[-1].file).read_text()), stored("plan"))


if __name__ == "__main__":
    for each in MODELS:
        (ROOT / f"models/{each}.schema.json").write_text(json.dumps(schema_of(each), indent=1) + "\n")
