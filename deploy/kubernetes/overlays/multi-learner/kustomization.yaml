# Two learners on CPUs, joined by gloo.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../cpu
components:
  - ../../components/several-learners
patches:
  - patch: |
      apiVersion: batch/v1
      kind: Job
      metadata:
        name: pcrl-learner
      spec:
        template:
          spec:
            containers:
              - name: pcrl
                resources:
                  requests: {cpu: "8", memory: 8Gi}
                  limits: {cpu: "8", memory: 8Gi}
