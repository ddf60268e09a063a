"""A real Dask scheduler with two worker processes, on loopback."""

import json
import os
import socket

import psutil
import pytest
from distributed import Client, LocalCluster

import planner
from planner.batch import executors


@pytest.fixture(scope="module")
def dask():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            **options,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_replays_and_optima_equal_the_local_ones_without_shared_files(dask, study, save, tmp_path):
    save(
        "name,vcpu,memory_gib,price_hourly\nm6i.xlarge,4,16,1\nc6i.2xlarge,8,16,2\nr6i.xlarge,4,32,3\n",
        "c.csv",
    )
    fit = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}
    save([{"kind": "KubeSchedulerConfiguration", "profiles": [{"pluginConfig": [fit]}]}], "scheduler.yaml")
    path = study(
        options={"catalog": "c.csv", "schedulerConfig": "scheduler.yaml"},
        matrix={"job": ["schedule", "optimize"], "loseZone": ["none", "us-east-1a"], "seed": [1, 2]},
    )
    local = planner.run_study(path, tmp_path / "local")

    def remove_inputs(*_):
        for name in ("shop.yaml", "c.csv", "scheduler.yaml"):
            (tmp_path / name).unlink(missing_ok=True)

    remote = planner.run_study(
        path, tmp_path / "dask", dask=dask.scheduler.address, on_progress=remove_inputs
    )
    for here, there in zip(local.scenarios, remote.scenarios, strict=True):
        assert there.figures.status == here.figures.status != "feasible"
        assert there.figures.cost_hourly == here.figures.cost_hourly
        if here.job == "schedule":
            one, other = (json.loads((tmp_path / run / here.file).read_text()) for run in ("local", "dask"))
            assert one["placements"] == other["placements"]


def test_the_study_completes_when_a_worker_is_killed(dask, study, tmp_path):
    workers = [psutil.Process(pid) for pid in dask.run(os.getpid).values()]
    killed_at = []

    def kill_one(ended, _):
        if ended >= 3 and not killed_at and all(worker.children() for worker in workers):
            workers[0].kill()
            killed_at.append(ended)

    path = study(matrix={"seed": list(range(150))}, expect={"maxPending": "any"})
    result = planner.run_study(path, tmp_path / "out", dask=dask.scheduler.address, on_progress=kill_one)
    assert killed_at[0] < 150
    assert result.ok
    assert len(list(tmp_path.glob("out/plans/*.json"))) == 150
    _, left_running = psutil.wait_procs(workers[1].children(), timeout=60)
    assert not left_running


def test_an_address_without_a_scheduler_is_bad_input(study, tmp_path, monkeypatch):
    monkeypatch.setattr(executors, "_CONNECT_SECONDS", 0.5)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(planner.InputError, match="no Dask scheduler answers"):
            planner.run_study(study(), tmp_path / "out", dask=f"127.0.0.1:{deaf.getsockname()[1]}")
