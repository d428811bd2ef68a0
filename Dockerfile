# For a CPU:   docker build -t thyroid-dl .
# For CUDA:    docker build -t thyroid-dl --build-arg TORCH=cu130 .
FROM python:3.11-slim

# One of PyTorch's builds. Those for CUDA bring its libraries, so the host needs only a driver.
ARG TORCH=cpu
ARG TORCH_INDEX=https://download.pytorch.org/whl/${TORCH}

ENV PATH=/opt/venv/bin:$PATH
WORKDIR /opt/thyroid-dl
# hadolint ignore=DL3013
RUN python -m venv /opt/venv \
    && pip install --no-cache-dir --index-url "${TORCH_INDEX}" "torch>=2.9" torchvision
COPY pyproject.toml README.md LICENSE ./
COPY conf conf
COPY thyroid_dl thyroid_dl
# hadolint ignore=DL3013
RUN pip install --no-cache-dir ".[postgres]"

# The caches are open to any user, so that `docker run --user` can take the host's.
RUN useradd --create-home --uid 1000 researcher \
    && install -d -o researcher /work \
    && install -d -m 1777 /cache
ENV USER=researcher XDG_CACHE_HOME=/cache XDG_CONFIG_HOME=/cache/config XDG_DATA_HOME=/cache/data
USER 1000
WORKDIR /work
ENTRYPOINT ["thyroid-dl"]
CMD ["--help"]
