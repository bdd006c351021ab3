# One job, with Prometheus and Grafana watching it:
#   VIDEOS=/my/videos QUERIES=/my/queries.txt OUT=/my/out GRAFANA_PASSWORD=... \
#     docker compose -f infra/compose.yaml up
# Only Grafana is published, on loopback and behind its password. User 1000 must be able to
# write to OUT.
services:
  job:
    build: {context: .., dockerfile: infra/Dockerfile, target: cpu}
    command: [run, /videos, --queries, /queries.txt, -o, /out, --metrics-port, "9464", --metrics-host, 0.0.0.0]
    shm_size: 4gb
    init: true
    stop_grace_period: 60s
    volumes:
      - ${VIDEOS:?name the folder of videos}:/videos:ro
      - ${QUERIES:?name a text file with a sentence a line}:/queries.txt:ro
      - ${OUT:?name the output folder}:/out
  prometheus:
    image: prom/prometheus:v2.55.1
    volumes:
      - ./prometheus:/etc/prometheus:ro
  grafana:
    image: grafana/grafana:11.3.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for Grafana}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana:/etc/grafana/provisioning:ro
