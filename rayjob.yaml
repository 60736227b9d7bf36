# One run on a cluster of its own, for KubeRay 1.6 or later: `kubectl apply -f rayjob.yaml`.
# docs/clusters.md says what to fill in.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: dataset-factory
spec:
  # With compute.device=gpu, the run starts the GPU group instead of the CPU group.
  entrypoint: >-
    python -m factory run rgb_to_thermal
    source.path=s3://BUCKET/rgb target.path=s3://BUCKET/thermal_frames output.path=s3://BUCKET/thermal
  backoffLimit: 2  # another attempt resumes
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 600
  rayClusterSpec:
    rayVersion: "2.61.0"
    enableInTreeAutoscaling: true
    autoscalerOptions: {version: v2, idleTimeoutSeconds: 120}
    authOptions: {mode: token}
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: head
              image: &image dataset-factory  # the Dockerfile's image, under the name that you pushed it as
              envFrom: &credentials [{secretRef: {name: dataset-factory, optional: true}}]
              resources:
                limits: {cpu: "4", memory: 16Gi}
    workerGroupSpecs:
      - groupName: cpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 32
        rayStartParams: {}
        template:
          spec:
            restartPolicy: Never
            nodeSelector: &spot {karpenter.sh/capacity-type: spot}  # or your provider's label for spot nodes
            containers:
              - name: worker
                image: *image
                envFrom: *credentials
                resources:
                  limits: {cpu: "8", memory: 16Gi}
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            restartPolicy: Never
            nodeSelector: *spot
            tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
            containers:
              - name: worker
                image: *image
                envFrom: *credentials
                resources:
                  limits: {cpu: "4", memory: 24Gi, nvidia.com/gpu: "1"}
