import json
import re
import shlex
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from factory.recipe import load_recipe
from tests.clusters import RAY, Cluster, holding
from tests.releases import COMMAND, contents, rows, watched
from tests.store import free_ports, wait_for

ROOT = Path(__file__).parents[1]
# Named as an external one, since Ray's wheel lacks the defaults of `fake_multinode`.
PROVIDER = "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider"
HEAD = "fffffffffffffffffffffffffffffffffffffffffffffffffff00000"  # the id that the fake provider expects


@pytest.fixture(scope="module")
def autoscaling():
    """Ray's own autoscaler, with up to two workers of one CPU, which are processes on this machine."""
    settings = {"RAY_FAKE_CLUSTER": "1", "AUTOSCALER_UPDATE_INTERVAL_S": "1", "RAY_enable_autoscaler_v2": "1"}
    with Cluster(**settings, RAY_CLOUD_INSTANCE_ID=HEAD, RAY_OVERRIDE_NODE_ID_FOR_TESTING=HEAD) as cluster:
        config = yaml.safe_load((ROOT / "cluster.yaml").read_text())
        config = {key: [] for key in config if key.endswith("_commands")} | {
            "cluster_name": "test",
            "max_workers": 2,
            "idle_timeout_minutes": 0.15,
            "provider": {
                "type": "external",
                "module": PROVIDER,
                "gcs_address": cluster.address,
                "use_node_id_as_ip": True,
            },
            "auth": {},
            "docker": {},
            "file_mounts": {},
            "cluster_synced_files": [],
            "initialization_commands": [],
            "upscaling_speed": 1.0,
            "head_node_type": "ray.head.default",
            "available_node_types": {
                "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
                "cpu": {
                    "resources": {"CPU": 1, "object_store_memory": 200_000_000},
                    "node_config": {},
                    "min_workers": 0,
                    "max_workers": 2,
                },
            },
        }
        config["provider"] |= {"disable_node_updaters": True, "disable_launch_config_check": True}
        (file := cluster.folder / "cluster.json").write_text(json.dumps(config))
        cluster.start_head("--num-cpus=0", f"--autoscaling-config={file}")
        yield cluster


def ask(cluster, path):
    return json.loads(cluster.get(cluster.dashboard_port, f"api/{path}"))


def workers(cluster):
    nodes = ask(cluster, "v0/nodes")["data"]["result"]["result"]
    return sum(node["state"] == "ALIVE" and not node["is_head_node"] for node in nodes)


def submit(cluster, *keys):
    """The README's command, with other keys."""
    (text,) = re.findall(r"^ray (job submit .*? rgb_to_thermal)", (ROOT / "README.md").read_text(), re.M)
    words = shlex.split(text.replace(":8265", f":{cluster.dashboard_port}"))
    return cluster.spawn(RAY, *words, *keys, cwd=ROOT)


def test_a_submitted_job_grows_the_cluster_from_nothing_and_publishes_to_s3(
    store, bucket, autoscaling, run, scenes
):
    keys = "output.shard_images=1", "styles.sample=4", "classes.map={car: vehicle}"
    assert workers(autoscaling) == 0
    with watched(store.read, f"{bucket}/out"):
        with holding(scenes / "images/0000.png") as first, holding(scenes / "images/0001.png") as second:
            job, log = submit(autoscaling, f"source.path={scenes}", f"output.path={bucket}/out", *keys)
            wait_for(lambda: (first() and second()) or job.poll() is not None)
            assert workers(autoscaling) == 2, log.read_text()
        assert job.wait(300) == 0, log.read_text()
    said = log.read_text()
    assert "Generating: 6/6 images" in said and f"Published {bucket}/out/releases/000001" in said
    assert len(said.splitlines()) < 50, said
    assert contents(store.read, f"{bucket}/out") == rows(run(*keys)["release"])
    wait_for(lambda: workers(autoscaling) == 0)


@pytest.mark.slow
def test_jobs_that_cannot_work_fail_with_their_status_and_the_reason(autoscaling, scenes, tmp_path):
    cases = {
        "no node that offers one": (f"output.path={tmp_path}/out", "compute.device=gpu"),
        "Ray deletes": ("output.path=out/thermal",),
    }
    jobs = {words: submit(autoscaling, f"source.path={scenes}", *keys) for words, keys in cases.items()}
    for words, (job, log) in jobs.items():
        assert job.wait(120) != 0 and words in log.read_text(), log.read_text()
    assert [
        job["driver_exit_code"] for job in ask(autoscaling, "jobs/") if "s3://" not in job["entrypoint"]
    ] == [
        2,
        2,
    ]


@pytest.mark.parametrize("address", ["http://127.0.0.1:{}", "127.0.0.1:{}"])
def test_an_address_that_cannot_be_joined_is_refused_at_once(scenes, tmp_path, address):
    with Cluster() as nothing:
        words = "run", "rgb_to_thermal", f"source.path={scenes}", f"output.path={tmp_path}/out"
        process, log = nothing.spawn(*COMMAND, *words, RAY_ADDRESS=address.format(*free_ports(1)))
        assert process.wait(60) == 2 and "RAY_ADDRESS" in log.read_text()


def test_the_launchers_config_is_valid_and_scales_spot_workers_from_zero(cluster):
    from ray.autoscaler._private.util import prepare_config, validate_config

    config = prepare_config(yaml.safe_load((ROOT / "cluster.yaml").read_text()))
    validate_config(config)
    assert not config["head_setup_commands"] and not config["worker_setup_commands"]
    groups = [config["available_node_types"][name] for name in ("cpu", "gpu")]
    assert [(g["min_workers"], g["node_config"]["InstanceMarketOptions"]["MarketType"]) for g in groups] == [
        (0, "spot")
    ] * 2


def test_the_rayjob_has_valid_pods_a_valid_command_and_the_groups_that_the_autoscaler_needs(cluster):
    import ray
    from ray.autoscaler._private.kuberay.autoscaling_config import _derive_autoscaling_config_from_ray_cr

    job = yaml.safe_load((ROOT / "rayjob.yaml").read_text())
    spec = job["spec"]["rayClusterSpec"]
    for group in (spec["headGroupSpec"], *spec["workerGroupSpecs"]):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": job["metadata"], **group["template"]}
        kubernetes_validate.validate(pod, "1.33", strict=True)
    derived = _derive_autoscaling_config_from_ray_cr(
        {"metadata": {"name": "a", "namespace": "b"}, "spec": spec}
    )
    offers = {
        name: (t["min_workers"], t["resources"].get("GPU"))
        for name, t in derived["available_node_types"].items()
    }
    assert offers["cpu"] == (0, None) and offers["gpu"] == (0, 1)
    assert spec["rayVersion"].split(".")[:2] == ray.__version__.split(".")[:2]
    recipe, *keys = shlex.split(job["spec"]["entrypoint"])[4:]
    assert load_recipe(recipe, keys).output.path.startswith("s3://")
