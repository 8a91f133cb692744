# Prometheus rules for a deployment under omni-launch. They need both the engine's /metrics and that of --status-port.
# The thresholds are a starting point: set them from what `omni-launch smoke` measures on your deployment.
groups:
  - name: vllm-omni
    rules:
      - alert: OmniNotServing
        expr: omni_launch_serving == 0 unless on (instance, run) omni_launch_state{state="starting"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.run }} has a stage that takes no requests"
          description: "`omni-launch status` names the role and the cause."

      - alert: OmniStartTakesLong
        expr: omni_launch_state{state="starting"} == 1
        for: 30m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.run }} has been starting for half an hour"
          description: "`omni-launch status` says what each role waits for."

      - alert: OmniLauncherGone
        expr: max by (run) (omni_launch_serving offset 15m) unless max by (run) (omni_launch_serving)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No launcher of {{ $labels.run }} answers any more"
          description: "`omni-launch logs --previous` shows how its last start ended."

      - alert: OmniRoleKeepsFailing
        expr: increase(omni_launch_role_restarts_total[30m]) > 1.5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.role }} of {{ $labels.run }} has failed more than once in half an hour"
          description: "`omni-launch status` lists each failure with its cause."

      - alert: OmniRequestsFail
        expr: |
          sum by (instance) (rate(http_requests_total{handler=~"/v1/.*", status="5xx"}[5m]))
            / sum by (instance) (rate(http_requests_total{handler=~"/v1/.*"}[5m])) > 0.02
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} fails more than 2% of its requests"
          description: "`omni-launch logs` has the errors."

      - alert: OmniStageQueues
        expr: min_over_time(vllm_omni:stage_waiting_requests[5m]) > 4
        labels: {severity: warning}
        annotations:
          summary: "Requests have queued at stage {{ $labels.stage }} of {{ $labels.model_name }} for five minutes"
          description: "A stage also counts those that wait for the stage before it, so look at the first that queues."

      - alert: OmniFirstAudioIsLate
        expr: histogram_quantile(0.9, sum by (model_name, le) (rate(vllm_omni:audio_ttfp_s_bucket[5m]))) > 2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One in ten callers of {{ $labels.model_name }} waits over 2 s for the first audio"
          description: "`omni-launch smoke --url` names the stage that holds them up."
