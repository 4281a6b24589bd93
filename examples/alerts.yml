groups:
  - name: meltemi
    rules:
      - alert: MeltemiDown
        expr: up{job="meltemi"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Meltemi or its database does not answer

      # Everything that GET /alerts lists, with its kind, asset and severity as labels.
      - alert: MeltemiAlert
        expr: meltemi_alert == 1
        for: 5m
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.asset }}: GET /alerts says what to do"

      - alert: MeltemiGateAtRisk
        expr: >
          meltemi_forecast_ready == 0 and meltemi_next_gate_seconds > 0 < 1200
          and (meltemi_reading_age_seconds or meltemi_gates_met > 0)
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.asset }} has no forecast, and its gate is under 20 minutes away"

      - alert: MeltemiForecastsBackedUp
        expr: meltemi_jobs{kind="forecast", status="queued"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Forecasts have been waiting for 15 minutes, so add a worker

      - alert: MeltemiRequestsFailing
        expr: >
          sum(rate(meltemi_http_requests_total{status=~"5.."}[5m]))
          > 0.01 * sum(rate(meltemi_http_requests_total[5m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 1 % of requests fail

      - alert: MeltemiDispatchSlow
        expr: >
          histogram_quantile(0.99, sum by (le)
          (rate(meltemi_http_request_duration_seconds_bucket{route="/forecast/day-ahead"}[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One day-ahead request in a hundred takes over 250 ms
