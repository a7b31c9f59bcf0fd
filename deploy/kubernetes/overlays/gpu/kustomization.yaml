# One learner on an NVIDIA GPU. Actors and replay keep the small image.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
patches:
  - path: learner.yaml
  # Not auto: a missing driver should fail the Job, and not train on the CPU for days.
  - target: {kind: Job}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --device=cuda}
