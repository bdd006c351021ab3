apiVersion: 1
providers:
  - name: grounding
    type: file
    options: {path: /etc/grafana/provisioning/dashboards}
