# mlebench-env: what agents' Dockerfiles in the reference's format start from. It holds no data and no grader.
FROM docker.io/library/ubuntu:22.04

ARG MINIFORGE=24.11.3-2
# Kept for the Dockerfiles that build on this one: no build can answer a question.
ENV DEBIAN_FRONTEND=noninteractive

RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        build-essential ca-certificates curl ffmpeg gettext git jq libgl1 libglib2.0-0 libgomp1 \
        libsm6 libsndfile1 libxext6 openssh-client p7zip-full procps sudo tmux unzip wget zip \
    && rm -rf /var/lib/apt/lists/*

RUN curl --fail --silent --show-error --location --output /tmp/miniforge.sh \
        "https://github.com/conda-forge/miniforge/releases/download/${MINIFORGE}/Miniforge3-Linux-$(uname -m).sh" \
    && bash /tmp/miniforge.sh -b -p /opt/conda \
    && rm /tmp/miniforge.sh \
    && /opt/conda/bin/conda create --yes --name agent python=3.11 pip \
    && /opt/conda/bin/conda clean --all --yes

ENV PATH=/opt/conda/envs/agent/bin:/opt/conda/bin:$PATH

COPY standard.txt /tmp/standard.txt
RUN pip install --no-cache-dir --requirement /tmp/standard.txt && rm /tmp/standard.txt

# The image stays root's, so that an agent's Dockerfile can install things. The agent itself runs as nonroot.
RUN useradd --create-home --shell /bin/bash nonroot
WORKDIR /home
