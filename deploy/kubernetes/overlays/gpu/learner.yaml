apiVersion: batch/v1
kind: Job
metadata:
  name: pcrl-learner
spec:
  template:
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: pcrl
          image: pcrl-cuda:local
          resources:
            requests: {memory: 8Gi}
            limits: {memory: 8Gi, nvidia.com/gpu: 1}
