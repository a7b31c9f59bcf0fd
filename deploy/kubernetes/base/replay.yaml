# A StatefulSet for the stable names. It has no volume, because replay is a cache.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: pcrl-replay
spec:
  replicas: 2
  serviceName: pcrl-replay
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: pcrl
      app.kubernetes.io/component: replay
  template:
    metadata:
      labels:
        app.kubernetes.io/component: replay
    spec:
      containers:
        - name: pcrl
          command: [python, -m, replay]
          args:
            - --bind=tcp://0.0.0.0:5556
            - --memory=$(PCRL_REPLAY_MEMORY)
            - --keys=/etc/pcrl/keys
            - --metrics-host=0.0.0.0
            - --metrics-port=9560
          env:
            - {name: PCRL_REPLAY_MEMORY, value: 2GiB}
          ports:
            - {name: replay, containerPort: 5556}
            - {name: metrics, containerPort: 9560}
          resources:
            requests: {cpu: "1", memory: 3584Mi}
            limits: {memory: 3584Mi}  # the table, and room for the process and its messages
      volumes:
        - name: keys
          secret:
            items:
              - {key: server.secret, path: server.secret}
              - {key: clients.allowed, path: clients.allowed}
---
apiVersion: v1
kind: Service
metadata:
  name: pcrl-replay
spec:
  clusterIP: None
  # Peers keep dialling, and a name that was missing would stay in their DNS caches.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: pcrl
    app.kubernetes.io/component: replay
  ports:
    - {name: replay, port: 5556, targetPort: replay}
