groups:
  - name: grounding
    rules:
      # It does not ask `up`, which is 0 after a normal end too, and absent once a pod has gone.
      - alert: GroundingDriverDead
        expr: >-
          last_over_time(grounding_job_finished[6h]) == 0
          unless on (job, instance) grounding_videos_remaining
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The driver has gone before its job was finished. Run the job again to resume.
      - alert: GroundingJobStalled
        expr: >-
          grounding_videos_remaining > 0
          and on (job, instance)
          sum by (job, instance) (increase(grounding_actor_busy_seconds_total[10m])) == 0
          or grounding_videos_remaining > 0 unless on (job, instance) grounding_actors
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Videos remain, and no actor is doing any work.
      - alert: GroundingFailureRate
        expr: >-
          sum by (job, instance) (increase(grounding_videos_total{status="failed"}[15m]))
          / (sum by (job, instance) (increase(grounding_videos_total[15m])) >= 10) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of recent videos failed. `grounding status` gives the causes.
      - alert: GroundingGpuStarved
        expr: >-
          avg_over_time(grounding_gpu_utilization_ratio[10m]) < 0.3
          and grounding_gpu_utilization_ratio
          and on (job, instance) grounding_queue_depth{stage="decode"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A GPU of the job is mostly idle while videos wait. Add CPUs, or try --decoder nvdec.
      - alert: GroundingRestartLoop
        expr: increase(grounding_actor_restarts_total[15m]) > 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Actors keep dying. Run with --verbose to log why.
      - alert: GroundingNightMissed
        expr: >-
          time() - max by (job)
          (max_over_time(grounding_finished_timestamp_seconds{job=~".*nightly.*"}[7d]) > 0) > 26 * 3600
        labels: {severity: warning}
        annotations:
          summary: The nightly job has not finished for over 26 hours.
