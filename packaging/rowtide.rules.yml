# Prometheus alert rules. They expect a scrape job named rowtide.
# Where a catalog sets another prefix, as Apiary's sets pgsink, put that in place of rowtide_.
groups:
  - name: rowtide
    rules:
      - alert: RowtideDown
        expr: up{job="rowtide"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: rowtide does not answer. A PostgreSQL source keeps its WAL until it runs again.
      - alert: RowtideFailing
        # The first copy is not ready either, but has no errors.
        expr: rowtide_up == 0 and increase(rowtide_pass_errors_total[5m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: rowtide keeps failing. /readyz has the reason.
      - alert: RowtideBehind
        expr: rowtide_lag_seconds > 60 and rowtide_passes_total > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The target is more than a minute behind the source.
      - alert: RowtideRetainsWal
        expr: rowtide_retained_wal_bytes > 5e9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The slot holds more than 5 GB of WAL. Look for lag, or a long transaction in the source.
      - alert: RowtideRowsQuarantined
        expr: increase(rowtide_table_rows_quarantined_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: The target refused rows of {{ $labels.table }}. Run rowtide quarantine list.
      - alert: RowtideRowsMissing
        expr: increase(rowtide_rows_missing_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: Changes found no row in the target. Something else writes to it.
      - alert: RowtideClassIsWrong
        expr: increase(rowtide_table_audit_finds_total[1h]) > 0
        labels: {severity: info}
        annotations:
          summary: The class of {{ $labels.table }} misses changes, which then wait for the audit.
