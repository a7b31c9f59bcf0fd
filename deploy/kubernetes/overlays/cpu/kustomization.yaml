# One learner on four cores.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
patches:
  - target: {kind: Job}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --device=cpu}
      - {op: add, path: /spec/template/spec/containers/0/resources/requests/cpu, value: "4"}
      - {op: add, path: /spec/template/spec/containers/0/resources/limits/cpu, value: "4"}
