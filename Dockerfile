# One image for the head, the workers and scheduled jobs. PyPI's torch brings its own CUDA libraries.
FROM python:3.14-slim

# `ray up` copies files with rsync and reaches workers over ssh; KubeRay's probes call wget.
RUN apt-get update \
 && apt-get install -y --no-install-recommends openssh-client procps rsync wget \
 && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md LICENSE /src/
COPY factory /src/factory
COPY jobs /src/jobs
RUN pip install --no-cache-dir '/src[all]' && rm -rf /src

ENV RAY_USAGE_STATS_ENABLED=0 NVIDIA_DRIVER_CAPABILITIES=compute,utility
WORKDIR /work
CMD ["factory", "--help"]
