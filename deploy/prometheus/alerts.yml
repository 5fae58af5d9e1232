# docs/deployment.md says what to do for each alert.
# The replicas of one topic share a namespace, a job and, if they have one, the pod label app.kubernetes.io/instance.
groups:
  - name: eigenstream
    rules:
      # A target is ours by its job, by its pod's label, or by what it served in the last hour.
      - alert: EigenstreamDown
        expr: |
          up{job=~".*eigenstream.*"} == 0
          or up{app_kubernetes_io_name="eigenstream"} == 0
          or (up == 0 and on (job, instance) max_over_time(eigenstream_build_info[1h]))
          or absent(
            up{job=~".*eigenstream.*"}
            or up{app_kubernetes_io_name="eigenstream"}
            or (up and on (job, instance) max_over_time(eigenstream_build_info[1h]))
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A replica cannot be scraped, or there is none.

      - alert: EigenstreamNotReady
        expr: eigenstream_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A replica is not ready. Its /readyz says why.

      - alert: EigenstreamStalled
        expr: sum without (partition) (eigenstream_lag_records) > 0 and rate(eigenstream_messages_total[2m]) == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Messages are waiting, and a replica reads none of them.

      # An idle topic publishes nothing, so an old result is a fault only while records are being read.
      - alert: EigenstreamResultsStale
        expr: |
          sum by (namespace, job, app_kubernetes_io_instance) (rate(eigenstream_records_total[2m])) > 0
          unless
          time() - max by (namespace, job, app_kubernetes_io_instance) (eigenstream_last_publish_timestamp_seconds) < 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Records are being read, but no result is published.

      - alert: EigenstreamLagging
        expr: |
          sum by (namespace, job, app_kubernetes_io_instance) (eigenstream_lag_records) > 1000
          > 60 * sum by (namespace, job, app_kubernetes_io_instance) (rate(eigenstream_messages_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over a minute's worth of messages is waiting.

      - alert: EigenstreamDeadLetters
        expr: |
          sum by (namespace, job, app_kubernetes_io_instance) (rate(eigenstream_dead_letters_total[5m]))
          > 0.01 * sum by (namespace, job, app_kubernetes_io_instance) (rate(eigenstream_messages_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than one message in a hundred is refused.

      - alert: EigenstreamCheckpointOld
        expr: time() - min without (partition) (eigenstream_checkpoint_timestamp_seconds) > 600
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A partition has had unsaved records for over ten minutes.

      # A replica usually skips as it starts, before its first scrape, and increase() cannot see that.
      - alert: EigenstreamSkippedOffsets
        expr: |
          increase(eigenstream_skipped_offsets_total[1h]) > 0
          or (eigenstream_skipped_offsets_total > 0 and time() - process_start_time_seconds < 3600)
        labels: {severity: warning}
        annotations:
          summary: Retention deleted records before they were read.

      - alert: EigenstreamOutputBlocked
        expr: eigenstream_output_blocked == 1
        for: 10m
        labels: {severity: info}
        annotations:
          summary: The service goes without the topic {{ $labels.topic }}. Its log says what to grant.

      # One alert for each of the worst episodes. The alarm alone bridges a change of publisher.
      - alert: EigenstreamDrift
        expr: |
          max by (namespace, job, app_kubernetes_io_instance, series, features, kind) (eigenstream_drift_episode_score)
          or on (namespace, job, app_kubernetes_io_instance)
          max by (namespace, job, app_kubernetes_io_instance) (max_over_time(eigenstream_drift_alarm[5m])) == 1
        labels: {severity: info}
        annotations:
          summary: >-
            {{ with $labels.series }}Series {{ . }}{{ else }}The stream{{ end }} has drifted
            {{- with $labels.features }} in {{ . }}{{ end }}{{ with $labels.kind }} ({{ . }}){{ end }}.
