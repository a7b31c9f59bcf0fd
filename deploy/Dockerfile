# One image for all three roles. From the repository's root:
#   docker build -f deploy/Dockerfile -t pcrl:local .
#   docker build -f deploy/Dockerfile -t pcrl-cuda:local --build-arg TORCH_INDEX=https://pypi.org/simple .
FROM python:3.14-slim-bookworm

# PyPI's torch brings gigabytes of CUDA, which only a learner on a GPU needs.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
WORKDIR /usr/src/pcrl
COPY constraints.txt .
RUN pip install --no-cache-dir --constraint constraints.txt --no-deps --index-url "$TORCH_INDEX" torch
COPY . .
RUN pip install --no-cache-dir --constraint constraints.txt . \
    && useradd --uid 10001 --user-group --home-dir /tmp --no-create-home pcrl

# Only /tmp need be writable. PYTHONSAFEPATH: an actors.py of yours must not stand in for ours.
ENV HOME=/tmp NUMBA_CACHE_DIR=/tmp/numba PYTHONSAFEPATH=1 PYTHONUNBUFFERED=1
USER 10001:10001
# Your modules and maps are looked for here.
WORKDIR /app
CMD ["pcrl", "--help"]
