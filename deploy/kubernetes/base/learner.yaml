apiVersion: batch/v1
kind: Job
metadata:
  name: pcrl-learner
spec:
  # Crashes over the whole run. Each new pod resumes.
  backoffLimit: 20
  # Pods must not overlap: a second learner on the folder would fail the Job.
  podReplacementPolicy: Failed
  podFailurePolicy:
    rules:
      - action: Ignore  # an eviction, a preemption or a lost node
        onPodConditions:
          - {type: DisruptionTarget, status: "True"}
      - action: FailJob  # bad input
        onExitCodes: {operator: In, values: [2]}
      - action: Ignore  # saved on a signal, as after kubectl delete pod
        onExitCodes: {operator: In, values: [130, 143]}
  template:
    metadata:
      labels:
        app.kubernetes.io/component: learner
    spec:
      restartPolicy: Never
      containers:
        - name: pcrl
          command: [python, -m, learner]
          args:
            - /etc/pcrl/run/run.toml
            - --out=/runs/$(PCRL_RUN)
            - --bind=tcp://0.0.0.0:5555
            # One for each replica of the StatefulSet.
            - --replay=tcp://pcrl-replay-0.pcrl-replay:5556
            - --replay=tcp://pcrl-replay-1.pcrl-replay:5556
            - --keys=/etc/pcrl/keys
            - --metrics-host=0.0.0.0
            - --metrics-port=9550
          env:
            - name: PCRL_RUN
              valueFrom:
                configMapKeyRef: {name: pcrl-run, key: name}
          ports:
            - {name: learner, containerPort: 5555}
            - {name: metrics, containerPort: 9550}
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {cpu: "2", memory: 4Gi}  # the learner counts its threads from this
          volumeMounts:
            - {name: run, mountPath: /etc/pcrl/run, readOnly: true}
            - {name: runs, mountPath: /runs}
      volumes:
        - name: run
          configMap:
            name: pcrl-run
        - name: runs
          persistentVolumeClaim:
            claimName: pcrl-runs
---
apiVersion: v1
kind: Service
metadata:
  name: pcrl-learner
spec:
  selector:
    app.kubernetes.io/name: pcrl
    app.kubernetes.io/component: learner
  ports:
    - {name: learner, port: 5555, targetPort: learner}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: pcrl-runs
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 10Gi
