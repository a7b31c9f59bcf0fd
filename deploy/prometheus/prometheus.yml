# Scrapes the systemd units. On Kubernetes the PodMonitor does this.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  # The rules and the dashboard group by two labels. `run` names a learner with its shards and
  # actors, and stays as it is when they go on to the next run.
  - job_name: pcrl
    static_configs:
      - labels: {run: pcrl, role: learner}
        targets: ["127.0.0.1:9550"]
      - labels: {run: pcrl, role: replay}
        targets: ["127.0.0.1:9560"]
      - labels: {run: pcrl, role: actor}
        targets: ["127.0.0.1:9570", "127.0.0.1:9571"]
