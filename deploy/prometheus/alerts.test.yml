# Run with: promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a busy job and an idle one raise nothing
    interval: 1m
    input_series:
      - {series: 'up{job="eigenstream"}', values: 1x60}
      - {series: 'eigenstream_ready{job="eigenstream"}', values: 1x60}
      - {series: 'eigenstream_lag_records{job="eigenstream", partition="0"}', values: 5000x60}
      - {series: 'eigenstream_records_total{job="eigenstream"}', values: 0+60000x60}
      - {series: 'eigenstream_messages_total{job="eigenstream"}', values: 0+60000x60}
      - {series: 'eigenstream_dead_letters_total{job="eigenstream", reason="not_json"}', values: 0+60x60}
      - {series: 'eigenstream_last_publish_timestamp_seconds{job="eigenstream"}', values: 0+60x60}
      - {series: 'eigenstream_checkpoint_timestamp_seconds{job="eigenstream", partition="0"}', values: 0+60x60}
      - {series: 'eigenstream_skipped_offsets_total{job="eigenstream"}', values: 0x60}
      - {series: 'process_start_time_seconds{job="eigenstream"}', values: 0x60}
      - {series: 'eigenstream_drift_alarm{job="eigenstream"}', values: 0x60}
      - {series: 'eigenstream_lag_records{job="idle", partition="0"}', values: 0x60}
      - {series: 'eigenstream_records_total{job="idle"}', values: 500x60}
      - {series: 'eigenstream_messages_total{job="idle"}', values: 500x60}
      - {series: 'eigenstream_dead_letters_total{job="idle", reason="not_json"}', values: 400x60}
      - {series: 'eigenstream_last_publish_timestamp_seconds{job="idle"}', values: 0x60}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS[1h])', eval_time: 59m, exp_samples: []}

  - name: with no target at all the service is down
    interval: 1m
    alert_rule_test:
      - alertname: EigenstreamDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: &down {summary: "A replica cannot be scraped, or there is none."}

  - name: a replica that stays away is down, and one that restarts is not
    interval: 1m
    input_series:
      - {series: 'up{job="eigenstream", instance="a"}', values: 1 0x10}
      - {series: 'up{job="eigenstream", instance="b"}', values: 1x5 0 0 1x5}
    alert_rule_test:
      - alertname: EigenstreamDown
        eval_time: 7m
        exp_alerts:
          - {exp_labels: {severity: critical, job: eigenstream, instance: a}, exp_annotations: *down}

  - name: a healthy pod is not down under a job that all pods share, whatever becomes of the others
    interval: 1m
    input_series:
      - {series: 'up{job="kubernetes-pods", instance="ours"}', values: 1x20}
      - {series: 'eigenstream_build_info{job="kubernetes-pods", instance="ours", version="1"}', values: 1x20}
      - {series: 'up{job="kubernetes-pods", instance="theirs"}', values: 0x20}
    alert_rule_test:
      - {alertname: EigenstreamDown, eval_time: 15m, exp_alerts: []}

  - name: under that job, a pod of ours is down whether it once answered or never did
    interval: 1m
    input_series:
      - {series: 'up{job="kubernetes-pods", instance="a"}', values: 1 0x20}
      - {series: 'eigenstream_build_info{job="kubernetes-pods", instance="a", version="1"}', values: 1 stale}
      - {series: 'up{job="kubernetes-pods", instance="b", app_kubernetes_io_name="eigenstream"}', values: 0x20}
    alert_rule_test:
      - alertname: EigenstreamDown
        eval_time: 15m
        exp_alerts:
          - {exp_labels: {severity: critical, job: kubernetes-pods, instance: a}, exp_annotations: *down}
          - exp_labels: {severity: critical, job: kubernetes-pods, instance: b, app_kubernetes_io_name: eigenstream}
            exp_annotations: *down

  - name: a replica that stays unready is reported, and a rebalance is not
    interval: 1m
    input_series:
      - {series: 'eigenstream_ready{instance="a"}', values: 1 0x10}
      - {series: 'eigenstream_ready{instance="b"}', values: 1x6 0 1x5}
    alert_rule_test:
      - alertname: EigenstreamNotReady
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: A replica is not ready. Its /readyz says why.}

  - name: a replica that reads nothing is stalled, and one that reads messages but counts no record is not
    interval: 1m
    input_series:
      - {series: 'eigenstream_lag_records{instance="a", partition="0"}', values: 7x10}
      - {series: 'eigenstream_messages_total{instance="a"}', values: 100x10}
      - {series: 'eigenstream_lag_records{instance="b", partition="1"}', values: 7x10}
      - {series: 'eigenstream_messages_total{instance="b"}', values: 0+50x10}
    alert_rule_test:
      - alertname: EigenstreamStalled
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "Messages are waiting, and a replica reads none of them."}

  - name: results are stale when the publisher has stopped, or when there is none
    interval: 1m
    input_series:
      - {series: 'eigenstream_records_total{job="stopped", instance="a"}', values: 0+600x20}
      - {series: 'eigenstream_last_publish_timestamp_seconds{job="stopped", instance="b"}', values: 0x20}
      - {series: 'eigenstream_records_total{job="none", instance="c"}', values: 0+600x20}
    alert_rule_test:
      - alertname: EigenstreamResultsStale
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, job: stopped}
            exp_annotations: &stale {summary: "Records are being read, but no result is published."}
          - {exp_labels: {severity: critical, job: none}, exp_annotations: *stale}

  - name: the same lag is too much for a slow job and nothing for a fast one
    interval: 1m
    input_series:
      - {series: 'eigenstream_lag_records{job="slow", partition="0"}', values: 30000x20}
      - {series: 'eigenstream_lag_records{job="slow", partition="1"}', values: 30000x20}
      - {series: 'eigenstream_messages_total{job="slow"}', values: 0+40000x20}
      - {series: 'eigenstream_lag_records{job="fast", partition="0"}', values: 60000x20}
      - {series: 'eigenstream_messages_total{job="fast"}', values: 0+4000000x20}
    alert_rule_test:
      - alertname: EigenstreamLagging
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: slow}
            exp_annotations: {summary: Over a minute's worth of messages is waiting.}

  - name: dead letters of all reasons add up
    interval: 1m
    input_series:
      - {series: 'eigenstream_messages_total{job="j"}', values: 0+1000x20}
      - {series: 'eigenstream_dead_letters_total{job="j", reason="not_json"}', values: 0+7x20}
      - {series: 'eigenstream_dead_letters_total{job="j", reason="wrong_width"}', values: 0+7x20}
    alert_rule_test:
      - alertname: EigenstreamDeadLetters
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: j}
            exp_annotations: {summary: More than one message in a hundred is refused.}

  - name: one unsaved partition is enough
    interval: 1m
    input_series:
      - {series: 'eigenstream_checkpoint_timestamp_seconds{instance="a", partition="0"}', values: 0+60x20}
      - {series: 'eigenstream_checkpoint_timestamp_seconds{instance="a", partition="1"}', values: 0x20}
    alert_rule_test:
      - {alertname: EigenstreamCheckpointOld, eval_time: 10m, exp_alerts: []}
      - alertname: EigenstreamCheckpointOld
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: A partition has had unsaved records for over ten minutes.}

  - name: a skip is reported for an hour, even one from before the first scrape
    interval: 1m
    input_series:
      - {series: 'eigenstream_skipped_offsets_total{instance="running"}', values: 0 0 90x90}
      - {series: 'process_start_time_seconds{instance="running"}', values: -86400x92}
      - {series: 'eigenstream_skipped_offsets_total{instance="starting"}', values: 90x92}
      - {series: 'process_start_time_seconds{instance="starting"}', values: 0x92}
    alert_rule_test:
      - alertname: EigenstreamSkippedOffsets
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: running}
            exp_annotations: &skipped {summary: Retention deleted records before they were read.}
          - {exp_labels: {severity: warning, instance: starting}, exp_annotations: *skipped}
      - {alertname: EigenstreamSkippedOffsets, eval_time: 70m, exp_alerts: []}

  - name: a short drift alarm is held for five minutes
    interval: 1m
    input_series:
      - {series: 'eigenstream_drift_alarm{job="j"}', values: 0 1 0x10}
    alert_rule_test:
      - alertname: EigenstreamDrift
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: info, job: j}
            exp_annotations: {summary: The stream has drifted.}
      - {alertname: EigenstreamDrift, eval_time: 8m, exp_alerts: []}

  - name: each episode is an alert of its own, which outlasts its end and names the series and the features
    interval: 1m
    input_series:
      - {series: 'eigenstream_drift_alarm{job="j"}', values: 1x5 0x10}
      - series: 'eigenstream_drift_episode_score{job="j", series="p7", features="flow,temp", kind="level", outcome="open"}'
        values: 7x5 stale
      - series: 'eigenstream_drift_episode_score{job="j", series="p7", features="flow,temp", kind="level", outcome="recovered"}'
        values: _x6 7x4 stale
      - {series: 'eigenstream_drift_episode_score{job="j", series="p9", kind="silent", outcome="open"}', values: 2x2 stale}
    alert_rule_test:
      - alertname: EigenstreamDrift
        eval_time: 1m
        exp_alerts:
          - &p7
            exp_labels: {severity: info, job: j, series: p7, features: "flow,temp", kind: level}
            exp_annotations: {summary: "Series p7 has drifted in flow,temp (level)."}
          - exp_labels: {severity: info, job: j, series: p9, kind: silent}
            exp_annotations: {summary: Series p9 has drifted (silent).}
      - {alertname: EigenstreamDrift, eval_time: 8m, exp_alerts: [*p7]}
      - {alertname: EigenstreamDrift, eval_time: 12m, exp_alerts: []}

  - name: two deployments under one job are judged apart, and a topic that stays blocked is reported
    interval: 1m
    input_series:
      - {series: 'eigenstream_records_total{job="j", app_kubernetes_io_instance="a"}', values: 0+600x20}
      - {series: 'eigenstream_records_total{job="j", app_kubernetes_io_instance="b"}', values: 0+600x20}
      - {series: 'eigenstream_last_publish_timestamp_seconds{job="j", app_kubernetes_io_instance="b"}', values: 0+60x20}
      - {series: 'eigenstream_output_blocked{topic="t.drift"}', values: 1x20}
      - {series: 'eigenstream_output_blocked{topic="t.keys"}', values: 1x3 0x16}
    alert_rule_test:
      - alertname: EigenstreamResultsStale
        eval_time: 11m
        exp_alerts:
          - {exp_labels: {severity: critical, job: j, app_kubernetes_io_instance: a}, exp_annotations: *stale}
      - alertname: EigenstreamOutputBlocked
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: info, topic: t.drift}
            exp_annotations: {summary: The service goes without the topic t.drift. Its log says what to grant.}
