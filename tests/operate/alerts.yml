# For `promtool test rules`, which scripts/check-alerts runs.
rule_files: [../../packaging/rowtide.rules.yml]
tests:
  - name: a long first copy raises no alert
    interval: 1m
    input_series:
      - {series: 'up{job="rowtide"}', values: 1x30}
      - {series: rowtide_up, values: 0x30}
      - {series: rowtide_passes_total, values: 0x30}
      - {series: rowtide_pass_errors_total, values: 0x30}
      - {series: rowtide_lag_seconds, values: 0+60x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}
  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="rowtide"}', values: 0x30}
      - {series: rowtide_up, values: 0x30}
      - {series: rowtide_passes_total, values: 9x30}
      - {series: rowtide_pass_errors_total, values: 0+12x30}
      - {series: rowtide_lag_seconds, values: 0+60x30}
      - {series: rowtide_retained_wal_bytes, values: 6000000000x30}
      - {series: rowtide_rows_missing_total, values: 0x9 1x20}
      - {series: 'rowtide_table_rows_quarantined_total{table="t"}', values: 0x9 1x20}
      - {series: 'rowtide_table_audit_finds_total{table="t"}', values: 0x9 1x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="RowtideDown"}', value: 1}
          - {labels: '{alertname="RowtideFailing"}', value: 1}
          - {labels: '{alertname="RowtideBehind"}', value: 1}
          - {labels: '{alertname="RowtideRetainsWal"}', value: 1}
          - {labels: '{alertname="RowtideRowsQuarantined"}', value: 1}
          - {labels: '{alertname="RowtideRowsMissing"}', value: 1}
          - {labels: '{alertname="RowtideClassIsWrong"}', value: 1}
