# The context is the folder that has your code:
#   docker build -f deploy/kubernetes/overlays/own-environment/Dockerfile -t IMAGE examples
ARG BASE=pcrl:local
FROM ${BASE}

# If it needs packages:
#   USER root
#   RUN pip install --no-cache-dir lbforaging==2.0.0
#   USER 10001:10001
COPY pads.py /app/
