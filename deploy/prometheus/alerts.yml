# The replicas of one topic share a job. docs/deployment.md says what to do for each alert.
groups:
  - name: eigenstream
    rules:
      - alert: EigenstreamDown
        expr: up{job=~".*eigenstream.*"} == 0 or absent(up{job=~".*eigenstream.*"})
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
        expr: |
          sum without (partition) (eigenstream_lag_records) > 0
          and
            rate(eigenstream_records_total[2m])
            + rate(eigenstream_tombstones_total[2m])
            + sum without (reason) (rate(eigenstream_dead_letters_total[2m]))
          == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Messages are waiting, and a replica reads none of them.

      # An idle topic publishes nothing, so an old result is a fault only while records are being read.
      - alert: EigenstreamResultsStale
        expr: |
          sum by (namespace, job) (rate(eigenstream_records_total[2m])) > 0
          unless
          time() - max by (namespace, job) (eigenstream_last_publish_timestamp_seconds) < 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Records are being read, but no result is published.

      - alert: EigenstreamLagging
        expr: |
          sum by (namespace, job) (eigenstream_lag_records) > 1000
          > 60 * sum by (namespace, job) (rate(eigenstream_records_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over a minute's worth of messages is waiting.

      - alert: EigenstreamDeadLetters
        expr: |
          sum by (namespace, job) (rate(eigenstream_dead_letters_total[5m]))
          > 0.01 * sum by (namespace, job) (rate(eigenstream_records_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than one message is refused for every hundred records.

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

      # The alarm ends once the baseline has taken in the change, so hold it long enough to be delivered.
      - alert: EigenstreamDrift
        expr: max by (namespace, job) (max_over_time(eigenstream_drift_alarm[5m])) == 1
        labels: {severity: info}
        annotations:
          summary: The stream has drifted. eigenstream_drift_feature_rank names the features.
