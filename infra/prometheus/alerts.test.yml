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

  # Every driver but the last is gone after 10 minutes. A static target then has `up` at 0, and a
  # pod's target has no `up`.
  - interval: 1m
    input_series:
      - {series: 'up{instance="dead target"}', values: 1x10 0x50}
      - {series: 'grounding_job_finished{instance="dead target"}', values: 0x10 stale}
      - {series: 'grounding_videos_remaining{instance="dead target"}', values: 5x10 stale}
      - {series: 'up{instance="dead pod"}', values: 1x10 stale}
      - {series: 'grounding_job_finished{instance="dead pod"}', values: 0x10 stale}
      - {series: 'grounding_videos_remaining{instance="dead pod"}', values: 5x10 stale}
      - {series: 'grounding_job_finished{instance="dead while listing"}', values: 0x10 stale}
      - {series: 'grounding_videos_remaining{instance="dead while listing"}', values: 0x10 stale}
      - {series: 'up{instance="finished target"}', values: 1x10 0x50}
      - {series: 'grounding_job_finished{instance="finished target"}', values: 0x9 1 stale}
      - {series: 'grounding_videos_remaining{instance="finished target"}', values: 5x9 0 stale}
      - {series: 'up{instance="finished pod"}', values: 1x10 stale}
      - {series: 'grounding_job_finished{instance="finished pod"}', values: 0x9 1 stale}
      - {series: 'grounding_videos_remaining{instance="finished pod"}', values: 5x9 0 stale}
      - {series: 'grounding_job_finished{instance="retried"}', values: 0x10 stale _ _ 0 0 1 stale}
      - {series: 'grounding_videos_remaining{instance="retried"}', values: 5x10 stale _ _ 5 2 0 stale}
      - {series: 'up{instance="not started"}', values: 0x60}
      - {series: 'grounding_job_finished{instance="running"}', values: 0x60}
      - {series: 'grounding_videos_remaining{instance="running"}', values: 5x60}
    promql_expr_test:
      - expr: >-
          count by (instance)
          (count_over_time(ALERTS{alertname="GroundingDriverDead",alertstate="firing"}[1h]))
        eval_time: 1h
        exp_samples:
          - {labels: '{instance="dead target"}', value: 1}
          - {labels: '{instance="dead pod"}', value: 1}
          - {labels: '{instance="dead while listing"}', value: 1}

  # The job gives up card 1 before the alert is due.
  - interval: 1m
    input_series:
      - {series: 'grounding_gpu_utilization_ratio{instance="a",gpu="0"}', values: 0.1x20}
      - {series: 'grounding_gpu_utilization_ratio{instance="a",gpu="1"}', values: 0.1x7 stale}
      - {series: 'grounding_queue_depth{instance="a",stage="decode"}', values: 7x20}
    promql_expr_test:
      - expr: count by (gpu) (ALERTS{alertname="GroundingGpuStarved",alertstate="firing"})
        eval_time: 12m
        exp_samples:
          - {labels: '{gpu="0"}', value: 1}

  # Each night's last scrape says when it finished. A job that is not nightly may end for good.
  - interval: 1h
    input_series:
      - {series: 'grounding_finished_timestamp_seconds{job="nightly-kept"}', values: 1 _x23 86400}
      - {series: 'grounding_finished_timestamp_seconds{job="nightly-missed"}', values: "1"}
      - {series: 'grounding_finished_timestamp_seconds{job="nightly-failed"}', values: 1 _x23 0}
      - {series: 'grounding_finished_timestamp_seconds{job="once"}', values: "1"}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="GroundingNightMissed",alertstate="firing"})
        eval_time: 27h
        exp_samples:
          - {labels: '{job="nightly-missed"}', value: 1}
          - {labels: '{job="nightly-failed"}', value: 1}
