apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: pcrl
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: pcrl
  podMetricsEndpoints:
    - port: metrics
      interval: 15s
      # The rules and the dashboard group by these two.
      relabelings:
        - sourceLabels: [__meta_kubernetes_namespace]
          targetLabel: run
        - sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
          targetLabel: role
