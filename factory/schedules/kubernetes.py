"""A Kubernetes CronJob."""

import re
from collections.abc import Sequence

import yaml

SECRET = "dataset-factory"
LONGEST_NAME = 52  # the controller adds 11 characters for each Job
FINAL_STATUSES = [2, 3]  # another attempt would end the same way; a 4 may be an evicted pod's claim


def cron_job(name: str, times: str, command: Sequence[str], image: str, *, submits: bool) -> str:
    """`ray job submit` ends with 1 whatever failed, so a command that `submits` is not tried again."""
    container = {
        "name": "factory",
        "image": image,
        "command": [word.replace("$", "$$") for word in command],  # else $(NAME) would be expanded
        "envFrom": [{"secretRef": {"name": SECRET, "optional": True}}],
        # Ray's object store lives in shared memory, of which a pod has only 64 MB.
        "volumeMounts": [{"name": "memory", "mountPath": "/dev/shm"}],
    }
    pod = {
        "restartPolicy": "Never",
        "containers": [container],
        "volumes": [{"name": "memory", "emptyDir": {"medium": "Memory"}}],
    }
    rules = [
        {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]},
        {"action": "FailJob", "onExitCodes": {"operator": "In", "values": FINAL_STATUSES}},
    ]
    job = {
        "backoffLimit": 0 if submits else 5,
        "podFailurePolicy": {"rules": rules},
        "template": {"spec": pod},
    }
    document = {
        "apiVersion": "batch/v1",
        "kind": "CronJob",
        "metadata": {"name": re.sub("[^a-z0-9]+", "-", f"factory-{name}".lower())[:LONGEST_NAME].rstrip("-")},
        "spec": {"schedule": times, "concurrencyPolicy": "Forbid", "jobTemplate": {"spec": job}},
    }
    return yaml.safe_dump(document, sort_keys=False, width=1000).rstrip()
