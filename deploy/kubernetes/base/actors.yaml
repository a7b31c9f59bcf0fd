apiVersion: apps/v1
kind: Deployment
metadata:
  name: pcrl-actor
spec:
  # No replicas here, so that applying the next run does not undo kubectl scale.
  selector:
    matchLabels:
      app.kubernetes.io/name: pcrl
      app.kubernetes.io/component: actor
  template:
    metadata:
      labels:
        app.kubernetes.io/component: actor
    spec:
      containers:
        - name: pcrl
          command: [python, -m, actors]
          args:
            - --learner=tcp://pcrl-learner:5555
            - --keys=/etc/pcrl/keys
            - --metrics-host=0.0.0.0
            - --metrics-port=9570
          ports:
            - {name: metrics, containerPort: 9570}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
      volumes:
        - name: keys
          secret:
            items:
              - {key: client.secret, path: client.secret}
              - {key: server.public, path: server.public}
