# From the repository's root:
#   docker build -f infra/Dockerfile --target cpu -t grounding:cpu .
#   docker build -f infra/Dockerfile --target gpu -t grounding:gpu .
# CUDA comes from pip's packages and the driver from the host, so both targets share one base.
FROM python:3.11-slim AS base
# KubeRay's health checks run wget.
RUN apt-get update && apt-get install -y --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 grounding
WORKDIR /opt/grounding
COPY pyproject.toml constraints.txt README.md ./
COPY grounding grounding

FROM base AS cpu
RUN pip install --no-cache-dir -c constraints.txt ".[cluster]"
USER 1000
WORKDIR /home/grounding
RUN grounding export && rm -rf .cache/huggingface
ENTRYPOINT ["grounding"]

FROM base AS gpu
COPY infra/gpu-constraints.txt ./
RUN pip install --no-cache-dir -c constraints.txt -c gpu-constraints.txt ".[cluster,gpu]"
COPY export/gpu-fp16.yaml ./
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility,video
# GKE mounts the driver here, and leaves it to the image to find it.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64:/usr/local/nvidia/lib
ENV PATH=$PATH:/usr/local/nvidia/bin
USER 1000
WORKDIR /home/grounding
RUN grounding export --recipe /opt/grounding/gpu-fp16.yaml && rm -rf .cache/huggingface
ENTRYPOINT ["grounding"]
