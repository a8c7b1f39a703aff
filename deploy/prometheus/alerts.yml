groups:
  - name: wsxd
    rules:
      # increase() misses what came before a daemon's first scrape. The other two lines
      # catch that: for a new address, and for a new daemon at a known one.
      - alert: WsxdDesync
        expr: |
          increase(wsxd_desyncs_total[10m]) > 0
            or (max_over_time(wsxd_desyncs_total[10m]) > 0 unless wsxd_desyncs_total offset 10m)
            or (wsxd_desyncs_total > 0 and on (job, instance) changes(process_start_time_seconds[10m]) > 0)
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} found a desync"
          description: "Run `wsxd status --http {{ $labels.instance }}` for the tick and the bundle."

      - alert: WsxdNothingCompared
        expr: |
          wsxd_match_running == 1
            and increase(wsxd_ticks_total[1m]) > 0
            and increase(wsxd_ticks_compared_total[1m]) == 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is in a match, but compares nothing"
          description: "A desync would go unseen. `wsxd status --http {{ $labels.instance }}` gives each peer's reason."

      # 250 ticks are 5 s at 50 a second, after which a game may no longer have a pulled detail.
      - alert: WsxdPeerLagging
        expr: |
          (wsxd_peer_lag_ticks > 250 and on (job, instance) wsxd_match_running == 1)
            * on (job, instance, peer) group_left (name) wsxd_peer_info
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }} is {{ $value }} ticks behind {{ $labels.instance }}"
          description: "Its game has stalled, or its link is down. Verdicts about it come late."

      - alert: WsxdTicksMissed
        expr: |
          increase(wsxd_ticks_missed_total[10m]) > 0
            or (max_over_time(wsxd_ticks_missed_total[10m]) > 0 unless wsxd_ticks_missed_total offset 10m)
            or (wsxd_ticks_missed_total > 0 and on (job, instance) changes(process_start_time_seconds[10m]) > 0)
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} left ticks uncompared"
          description: "Both sides had them. Look for a long outage, or a peer without the wsxd extension."

      - alert: WsxdBundleNotWritten
        expr: |
          increase(wsxd_bundle_errors_total[10m]) > 0
            or (max_over_time(wsxd_bundle_errors_total[10m]) > 0 unless wsxd_bundle_errors_total offset 10m)
            or (wsxd_bundle_errors_total > 0 and on (job, instance) changes(process_start_time_seconds[10m]) > 0)
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} could not write a bundle"
          description: "Check the free space and permissions of its --dir."
