# One job, kept up every night in a single pod. Set the image, the paths and the sentences, then:
#   kubectl create secret generic grounding-webhook --from-literal=url=https://...
#   kubectl apply -f infra/kuberay/serviceaccount.yaml -f infra/kuberay/alerts.yaml -f infra/nightly/cronjob.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: grounding-nightly
data:
  job.yaml: |
    sources: [s3://my-archive/cameras]
    output: s3://my-results/nightly
    index: s3://my-results/index
    sentences: [a person carrying a box]
    update: true  # so that a sentence which is added here is asked of earlier nights too
    top_k: all
    max_failed: 0.01
    metrics_port: 9464
    metrics_host: 0.0.0.0
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: grounding-nightly
spec:
  schedule: "0 2 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2  # each attempt resumes
      template:
        metadata:
          labels: {app: grounding-nightly}
        spec:
          restartPolicy: Never
          serviceAccountName: grounding
          securityContext: {runAsNonRoot: true}
          terminationGracePeriodSeconds: 60  # to commit what is done
          containers:
            - name: job
              image: grounding:cpu
              command: [grounding, run, --job, /etc/grounding/job.yaml, --log-json]
              env:
                - name: GROUNDING_WEBHOOK
                  valueFrom:
                    secretKeyRef: {name: grounding-webhook, key: url, optional: true}
              ports:
                - {name: job-metrics, containerPort: 9464}
              resources:
                limits: {cpu: "8", memory: 24Gi}
              volumeMounts:
                - {name: job, mountPath: /etc/grounding}
                - {name: shared-memory, mountPath: /dev/shm}
          volumes:
            - name: job
              configMap: {name: grounding-nightly}
            - name: shared-memory
              emptyDir: {medium: Memory}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: grounding-nightly  # GroundingNightMissed watches the jobs that have "nightly" in their name
  labels:
    release: prometheus
spec:
  selector:
    matchLabels: {app: grounding-nightly}
  podMetricsEndpoints:
    - port: job-metrics
      interval: 15s
      relabelings:  # every night has a new pod, and continues one series
        - {targetLabel: instance, replacement: grounding-nightly}
        - {action: labeldrop, regex: pod}
