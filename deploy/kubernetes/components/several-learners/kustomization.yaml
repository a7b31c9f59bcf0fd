# Several learners in one pod, under torchrun.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: learner.yaml
# The check gets all that the learner gets.
replacements:
  - source: {kind: Job, fieldPath: spec.template.spec.containers.0.image}
    targets:
      - select: {kind: Job}
        fieldPaths: [spec.template.spec.initContainers.0.image]
        options: {create: true}
  - source: {kind: Job, fieldPath: spec.template.spec.containers.0.args}
    targets:
      - select: {kind: Job}
        fieldPaths: [spec.template.spec.initContainers.0.args]
        options: {create: true}
  - source: {kind: Job, fieldPath: spec.template.spec.containers.0.env}
    targets:
      - select: {kind: Job}
        fieldPaths: [spec.template.spec.initContainers.0.env]
        options: {create: true}
  - source: {kind: Job, fieldPath: spec.template.spec.containers.0.resources}
    targets:
      - select: {kind: Job}
        fieldPaths: [spec.template.spec.initContainers.0.resources]
        options: {create: true}
  - source: {kind: Job, fieldPath: spec.template.spec.containers.0.securityContext}
    targets:
      - select: {kind: Job}
        fieldPaths: [spec.template.spec.initContainers.0.securityContext]
        options: {create: true}
  - source: {kind: Job, fieldPath: spec.template.spec.containers.0.volumeMounts}
    targets:
      - select: {kind: Job}
        fieldPaths: [spec.template.spec.initContainers.0.volumeMounts]
        options: {create: true}
