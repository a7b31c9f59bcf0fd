# Two learners with a GPU each, joined by NCCL.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../gpu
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
                  requests: {cpu: "4", memory: 16Gi}
                  limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: 2}
