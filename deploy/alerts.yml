# Prometheus alert rules. Scrape each process's WENDA_MONITOR_PORT in a job named wenda.
groups:
  - name: wenda
    rules:
      - alert: WendaDown
        expr: up{job="wenda"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not answer."}

      - alert: WendaNotReady
        expr: wenda_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot reach its database or broker. Run `wenda doctor`."}

      - alert: WendaProblem
        expr: max by (name) (wenda_problem) == 1
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.name }}. Run `wenda status`."}

      - alert: WendaQueueStuck
        expr: |
          max by (queue) (min_over_time(wenda_queue_depth[15m])) > 0
          unless on (queue) sum by (queue) (rate(wenda_events_total[15m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Events wait in {{ $labels.queue }}, and no service takes them."}

      - alert: WendaEventsFailing
        expr: sum by (queue) (rate(wenda_events_total{outcome="retry"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Events in {{ $labels.queue }} keep failing. Their log lines have the error."}
