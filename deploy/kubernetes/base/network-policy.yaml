# Nothing comes in but what the policies below allow. Out go only DNS and calls to each other.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: pcrl
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: pcrl
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: pcrl
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: pcrl-learner
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: pcrl
      app.kubernetes.io/component: learner
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: pcrl
              app.kubernetes.io/component: actor
      ports:
        - port: 5555
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: pcrl-replay
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: pcrl
      app.kubernetes.io/component: replay
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: pcrl
              app.kubernetes.io/component: actor
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: pcrl
              app.kubernetes.io/component: learner
      ports:
        - port: 5556
