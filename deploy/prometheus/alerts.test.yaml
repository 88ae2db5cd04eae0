# promtool test rules deploy/prometheus/alerts.test.yaml
rule_files: [alerts.yaml]
tests:
  - name: a quiet topic raises nothing
    interval: 1m
    input_series:
      - { series: 'varve_healthy{pipeline="clicks"}', values: 1x60 }
      - { series: 'varve_lag_seconds{pipeline="clicks", split="clicks/0"}', values: 0x60 }
      - { series: 'varve_rejects_committed_total{pipeline="clicks"}', values: 7x60 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 1h, exp_samples: [] }

  - name: one stuck replica is noticed beside a sound one, and so is the loss of both
    interval: 1m
    input_series:
      - { series: 'varve_healthy{pipeline="clicks", instance="a"}', values: 1x20 }
      - { series: 'varve_healthy{pipeline="clicks", instance="b"}', values: 1x10 0x9 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{ labels: '{alertname="VarveStalled"}', value: 1 }]
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples: [{ labels: '{alertname="VarveAbsent"}', value: 1 }]
