apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# A namespace trains one run at a time.
namespace: pcrl
labels:
  - pairs:
      app.kubernetes.io/name: pcrl
    includeTemplates: true
resources:
  - namespace.yaml
  - learner.yaml
  - replay.yaml
  - actors.yaml
  - network-policy.yaml
patches:
  - path: every-pod.yaml
    target:
      kind: Job|StatefulSet|Deployment
configMapGenerator:
  # Only the learner reads it, so a new run restarts no actor or shard.
  - name: pcrl-run
    literals:
      - name=first  # the folder in /runs; the same name resumes
    files:
      - run.toml
