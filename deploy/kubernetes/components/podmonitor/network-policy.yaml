apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: pcrl-metrics
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: pcrl
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring  # where Prometheus runs
      ports:
        - port: metrics
