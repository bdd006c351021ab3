# promtool test rules infra/prometheus/alerts.test.yml
# Each alert is shown a sick job and a well one, and must name only the first.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'grounding_videos_remaining{instance="sick"}', values: 5x40}
      - {series: 'grounding_videos_remaining{instance="well"}', values: 5x40}
      - {series: 'grounding_videos_remaining{instance="no actors"}', values: 5x40}
      - {series: 'grounding_actors{instance="sick"}', values: 1x40}
      - {series: 'grounding_actors{instance="well"}', values: 1x40}
      - {series: 'grounding_actor_busy_seconds_total{instance="sick"}', values: 9x40}
      - {series: 'grounding_actor_busy_seconds_total{instance="well"}', values: 0+50x40}
      - {series: 'grounding_videos_total{instance="sick",status="ok"}', values: 0+8x40}
      - {series: 'grounding_videos_total{instance="sick",status="failed"}', values: 0+2x40}
      - {series: 'grounding_videos_total{instance="well",status="ok"}', values: 0+99x40}
      - {series: 'grounding_videos_total{instance="well",status="failed"}', values: 0+1x40}
      - {series: 'grounding_gpu_utilization_ratio{instance="sick"}', values: 0.1x40}
      - {series: 'grounding_gpu_utilization_ratio{instance="well"}', values: 0.9x40}
      - {series: 'grounding_queue_depth{instance="sick",stage="decode"}', values: 7x40}
      - {series: 'grounding_queue_depth{instance="well",stage="decode"}', values: 7x40}
      - {series: 'grounding_actor_restarts_total{instance="sick"}', values: 0+2x40}
      - {series: 'grounding_actor_restarts_total{instance="well"}', values: 0x20 3x20}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="GroundingJobStalled",instance="sick"}', value: 1}
          - {labels: '{alertname="GroundingJobStalled",instance="no actors"}', value: 1}
          - {labels: '{alertname="GroundingFailureRate",instance="sick"}', value: 1}
          - {labels: '{alertname="GroundingGpuStarved",instance="sick"}', value: 1}
          - {labels: '{alertname="GroundingRestartLoop",instance="sick"}', value: 1}
