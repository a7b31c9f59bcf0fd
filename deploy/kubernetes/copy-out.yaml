# Holds the runs' volume for kubectl cp, which cannot read from a pod that has ended.
apiVersion: v1
kind: Pod
metadata:
  name: pcrl-copy
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 1
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    seccompProfile:
      type: RuntimeDefault
  containers:
    - name: copy
      image: busybox:1.37
      command: [sleep, "3600"]  # then the volume is free for a learner on another node
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
      resources:
        requests: {cpu: 100m, memory: 64Mi}
        limits: {memory: 64Mi}
      volumeMounts:
        - {name: runs, mountPath: /runs, readOnly: true}
  volumes:
    - name: runs
      persistentVolumeClaim:
        claimName: pcrl-runs
