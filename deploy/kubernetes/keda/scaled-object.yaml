apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: eigenstream
spec:
  scaleTargetRef:
    name: eigenstream
  minReplicaCount: 1
  # KEDA also stops at one replica for each partition.
  maxReplicaCount: 8
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # Each change is a rebalance, so scale down slowly.
        scaleDown:
          stabilizationWindowSeconds: 900
  triggers:
    # On a secured cluster, add an authenticationRef: KEDA does not read the client config.
    - type: kafka
      metadata:
        # KEDA runs in a namespace of its own, so it needs the broker's full name.
        bootstrapServers: kafka.default.svc:9092
        topic: features
        consumerGroup: eigenstream.features
        offsetResetPolicy: earliest
        # Offsets are committed with checkpoints, so a replica that keeps up still shows a lag of its rate
        # times the checkpoint interval. Stay well above that: this allows 100,000 a second, for 5 s, twice.
        lagThreshold: "1000000"
