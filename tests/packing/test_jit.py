"""A first run, with nothing compiled."""

import os
import subprocess
import sys

SCRIPT = """
import sys
from planner.packing import solve
assert not {"numba", "ortools", "pulp", "highspy"} & set(sys.modules), "importing the package must stay cheap"

from planner.packing.search import jit
from tests.packing.problems import problem_of

solution = solve(problem_of([(700, [3, 1]), (700, [1, 3])], [(999, [8, 8], 1)]), seconds=0.5)
print(solution.placed, bool(jit.run.compiled))
jit.run._compiler.kill()
"""


def test_large_problem_is_packed_without_waiting_for_the_compiler(tmp_path, pytestconfig):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    result = subprocess.run(
        [sys.executable, "-c", SCRIPT],
        env=environment,
        cwd=pytestconfig.rootpath,
        capture_output=True,
        text=True,
    )
    assert (result.stdout, result.stderr) == ("(1400,) False\n", "")
