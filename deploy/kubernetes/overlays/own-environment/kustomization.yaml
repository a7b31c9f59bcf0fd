# A pattern to copy: your own environment, image and monitoring. It trains examples/pads.py.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: pcrl
resources:
  - ../cpu
components:
  - ../../components/podmonitor  # leave it out if you have no Prometheus Operator
images:
  - {name: pcrl, newName: registry.example.com/pcrl-pads, newTag: "1"}
configMapGenerator:
  - name: pcrl-run
    behavior: merge
    literals:
      - name=pads
    files:
      - run.toml
patches:
  # An actor imports only what its own command line allows.
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --allow=pads}
