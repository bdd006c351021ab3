# A job on its own autoscaling cluster. Set the image, the paths and the sentences, then:
#   kubectl create secret generic grounding-token --from-literal=auth_token=$(openssl rand -hex 32)
#   kubectl apply -f infra/kuberay/
# The pods reach the buckets through the account in serviceaccount.yaml. Nothing here is published
# outside the Kubernetes cluster.
apiVersion: v1
kind: ConfigMap
metadata:
  name: grounding-job
data:
  job.yaml: |
    sources: [s3://my-archive/cameras]
    output: s3://my-results/deliveries
    sentences: [a person carrying a box]
    model: s3://my-results/bundles/gpu-fp16
    max_failed: 0.01  # a few bad files do not fail the RayJob
    metrics_port: 9464
    metrics_host: 0.0.0.0
    pools:
      use_gpus: true  # there are none until the autoscaler adds workers
      model: {min: 1, max: 8}
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: grounding
spec:
  entrypoint: grounding run --job /etc/grounding/job.yaml --address auto
  backoffLimit: 2  # a new attempt resumes, once the dead head's lease has ended
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    enableInTreeAutoscaling: true
    authOptions:
      mode: token
      secretName: grounding-token
    headGroupSpec:
      rayStartParams: {num-cpus: "0", disable-usage-stats: "true"}
      template:
        metadata:
          labels: {app: grounding-driver}
        spec:
          serviceAccountName: grounding
          securityContext: {runAsNonRoot: true}
          containers:
            - name: head
              image: grounding:gpu
              ports:
                - {name: gcs-server, containerPort: 6379}
                - {name: dashboard, containerPort: 8265}
                - {name: job-metrics, containerPort: 9464}
              resources:
                limits: {cpu: "4", memory: 16Gi}
              volumeMounts:
                - {name: job, mountPath: /etc/grounding}
          volumes:
            - name: job
              configMap: {name: grounding-job}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            serviceAccountName: grounding
            securityContext: {runAsNonRoot: true}
            containers:
              - name: worker
                image: grounding:gpu
                env:  # without `video`, the container cannot use --decoder nvdec
                  - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility,video"}
                resources:
                  limits: {cpu: "16", memory: 48Gi, nvidia.com/gpu: "1"}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: grounding
  labels:
    release: prometheus  # kube-prometheus-stack takes only what bears its Helm release's name
spec:
  selector:
    matchLabels: {app: grounding-driver}
  podMetricsEndpoints:
    - port: job-metrics
      interval: 15s
      # Each attempt has a new pod, in a cluster that is named after the RayJob with a random
      # ending. With the same labels, a retry continues the series and ends the dead driver's alert.
      relabelings:
        - sourceLabels: [__meta_kubernetes_pod_label_ray_io_cluster]
          regex: (.+)-[a-z0-9]{5}
          targetLabel: instance
        - {action: labeldrop, regex: pod}
