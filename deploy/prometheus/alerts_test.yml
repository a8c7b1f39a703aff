# promtool test rules deploy/prometheus/alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 15s

tests:
  - name: a desync fires at once and resolves
    interval: 1m
    input_series:
      - {series: 'wsxd_desyncs_total{instance="a"}', values: "0x11 1x20"}
      - {series: 'wsxd_desyncs_total{instance="clean"}', values: "0x32"}
    alert_rule_test:
      - {eval_time: 11m, alertname: WsxdDesync}
      - eval_time: 12m
        alertname: WsxdDesync
        exp_alerts: &desync
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: a found a desync
              description: Run `wsxd status --http a` for the tick and the bundle.
      - {eval_time: 25m, alertname: WsxdDesync}

  - name: a desync before the first scrape fires too
    interval: 1m
    input_series:
      - {series: 'wsxd_desyncs_total{instance="a"}', values: "_x14 1x20"}
    alert_rule_test:
      - {eval_time: 16m, alertname: WsxdDesync, exp_alerts: *desync}
      - {eval_time: 30m, alertname: WsxdDesync}

  - name: so does one of a daemon that was started again
    interval: 1m
    input_series:
      - {series: 'wsxd_desyncs_total{instance="a"}', values: "1x40"}
      - {series: 'process_start_time_seconds{instance="a"}', values: "5x19 9x20"}
    alert_rule_test:
      - {eval_time: 19m, alertname: WsxdDesync}
      - {eval_time: 21m, alertname: WsxdDesync, exp_alerts: *desync}
      - {eval_time: 35m, alertname: WsxdDesync}

  - name: and one of a daemon that was scraped only once
    interval: 1m
    input_series:
      - {series: 'wsxd_desyncs_total{instance="a"}', values: "_x14 1 stale"}
    alert_rule_test:
      - {eval_time: 18m, alertname: WsxdDesync, exp_alerts: *desync}

  - name: nothing compared fires only for a match that is being played
    interval: 15s
    input_series:
      - {series: 'wsxd_match_running{instance="alone"}', values: "1x20"}
      - {series: 'wsxd_ticks_total{instance="alone"}', values: "0+750x20"}
      - {series: 'wsxd_ticks_compared_total{instance="alone"}', values: "900x20"}
      - {series: 'wsxd_match_running{instance="healthy"}', values: "1x20"}
      - {series: 'wsxd_ticks_total{instance="healthy"}', values: "0+750x20"}
      - {series: 'wsxd_ticks_compared_total{instance="healthy"}', values: "0+750x20"}
      - {series: 'wsxd_match_running{instance="paused"}', values: "1x20"}
      - {series: 'wsxd_ticks_total{instance="paused"}', values: "900x20"}
      - {series: 'wsxd_ticks_compared_total{instance="paused"}', values: "900x20"}
    alert_rule_test:
      - {eval_time: 45s, alertname: WsxdNothingCompared}
      - eval_time: 3m
        alertname: WsxdNothingCompared
        exp_alerts:
          - exp_labels: {instance: alone, severity: warning}
            exp_annotations:
              summary: alone is in a match, but compares nothing
              description: A desync would go unseen. `wsxd status --http alone` gives each peer's reason.

  - name: a lagging peer is named; a brief lag, a peer ahead and an ended match are not
    interval: 15s
    input_series:
      - {series: 'wsxd_match_running{instance="a"}', values: "1x12 0x8"}
      - {series: 'wsxd_peer_lag_ticks{instance="a",peer="0"}', values: "400x20"}
      - {series: 'wsxd_peer_info{instance="a",peer="0",name="slow"}', values: "1x20"}
      - {series: 'wsxd_peer_lag_ticks{instance="a",peer="1"}', values: "10x5 400x2 10x12"}
      - {series: 'wsxd_peer_info{instance="a",peer="1",name="brief"}', values: "1x20"}
      - {series: 'wsxd_peer_lag_ticks{instance="a",peer="2"}', values: "-400x20"}
      - {series: 'wsxd_peer_info{instance="a",peer="2",name="ahead"}', values: "1x20"}
    alert_rule_test:
      - eval_time: 2m
        alertname: WsxdPeerLagging
        exp_alerts:
          - exp_labels: {instance: a, peer: "0", name: slow, severity: warning}
            exp_annotations:
              summary: slow is 400 ticks behind a
              description: Its game has stalled, or its link is down. Verdicts about it come late.
      - {eval_time: 4m, alertname: WsxdPeerLagging}

  - name: missed ticks and a failed bundle
    interval: 1m
    input_series:
      - {series: 'wsxd_ticks_missed_total{instance="a"}', values: "0 0 0 40 40"}
      - {series: 'wsxd_bundle_errors_total{instance="a"}', values: "0 0 0 1 1"}
    alert_rule_test:
      - {eval_time: 2m, alertname: WsxdTicksMissed}
      - {eval_time: 2m, alertname: WsxdBundleNotWritten}
      - eval_time: 4m
        alertname: WsxdTicksMissed
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: a left ticks uncompared
              description: Both sides had them. Look for a long outage, or a peer without the wsxd extension.
      - eval_time: 4m
        alertname: WsxdBundleNotWritten
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: a could not write a bundle
              description: Check the free space and permissions of its --dir.
