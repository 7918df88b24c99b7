# How Apiary, a daemon that runs AI agents, writes its SQLite database.
# The records in testdata/schema hold this file to the releases; docs/catalogs.md describes the format.
schema_version: 1
name: apiary
apiary_compat: ">=0.12.0"

recognise:
  tables: [task_executions, step_runs, workflow_instances, internal_tasks, source_bindings, ci_poll_checks]
  at_least: 4
  paths: [.apiary/apiary.db, ~/.apiary/apiary.db]

# What those who come from pgsink already have. Apiary prunes its logs and events, and the copy is their archive.
defaults:
  schema: apiary
  instance_column: apiary_instance
  quarantine_table: apiary_quarantine
  metrics_prefix: pgsink
  deletes: keep
  fold_names: true

tables:
  # Written once. An AUTOINCREMENT id rises in the order of commits.

  - name: execution_events
    class: append_only
    key: [id]
    cursor: {column: id, kind: integer}
    time_column: timestamp
    json_columns: [metadata]

  - name: task_logs
    class: append_only
    key: [id]
    cursor: {column: id, kind: integer}
    time_column: timestamp

  - name: service_logs
    class: append_only
    key: [id]
    cursor: {column: id, kind: integer}
    time_column: timestamp

  - name: ci_poll_checks
    class: append_only
    key: [id]
    cursor: {column: id, kind: integer}
    time_column: checked_at
    json_columns: [detail]
    notes: When a poll fails, detail is a plain message, which lands as a JSON string.

  - name: task_checkpoints
    class: append_only
    key: [id]
    cursor: {column: id, kind: integer}
    time_column: created_at
    json_columns: [metadata]

  - name: approval_responses
    class: append_only
    key: [id]
    cursor: {column: id, kind: integer}
    time_column: created_at

  - name: source_bindings
    class: append_only
    key: [id]
    cursor: {column: created_at, kind: timestamp}
    time_column: created_at

  # Each update sets updated_at. The time is taken before the write lock is won, which the overlap allows for.

  - name: tasks
    class: mutable
    key: [id]
    cursor: {column: updated_at, kind: timestamp}
    time_column: created_at

  - name: internal_tasks
    class: mutable
    key: [id]
    cursor: {column: updated_at, kind: timestamp}
    time_column: created_at
    json_columns: [input, metadata]
    notes: A finished task may run again, so no state is final.

  - name: workflow_instances
    class: mutable
    key: [id]
    cursor: {column: updated_at, kind: timestamp}
    state: {column: state, terminal: [done, failed, canceled]}
    time_column: created_at

  - name: dispatch_jobs
    class: mutable
    key: [id]
    cursor: {column: updated_at, kind: timestamp}
    state: {column: state, terminal: [succeeded, done, failed, canceled]}
    time_column: created_at
    json_columns: [payload, required_labels, required_capabilities]
    notes: An upgrade renames succeeded to done and leaves updated_at alone. The audit delivers that.

  - name: agents
    class: mutable
    key: [id]
    cursor: {column: updated_at, kind: timestamp}
    time_column: updated_at

  - name: worker_registrations
    class: mutable
    key: [id]
    cursor: {column: updated_at, kind: timestamp}
    time_column: registered_at
    json_columns: [labels, capabilities]

  - name: dispatcher_state
    class: mutable
    key: [id]
    cursor: {column: updated_at, kind: timestamp}
    time_column: updated_at
    notes: Never written, and dropped after 0.17.

  # Inserted when the work starts and filled in when it ends, with no timestamp for the update.
  # Old and new words for the states occur side by side.

  - name: task_executions
    class: open_row
    key: [id]
    cursor: {column: id, kind: integer}
    state: {column: status, terminal: [success, failed]}
    time_column: created_at
    json_columns: [slow_tools]
    notes: Some runners report their cost up to three days late. The audit delivers that.

  - name: step_runs
    class: open_row
    key: [id]
    cursor: {column: finished_at, kind: timestamp}
    state: {column: state, terminal: [passed, done, failed, canceled, skipped, skipped_cached]}
    time_column: started_at
    json_columns: [structured_output, publish_payload, slow_tools]
    notes: >
      finished_at is NULL while the step runs. An interrupted step is not terminal: an upgrade makes it blocked, and
      it may be resumed.

  - name: dispatch_attempts
    class: open_row
    key: [id]
    cursor: {column: finished_at, kind: timestamp}
    state: {column: state, terminal: [succeeded, failed, expired, canceled]}
    time_column: started_at
    notes: claim_token is stored in clear. Exclude it if the target has readers who should not see it.

  - name: approval_requests
    class: open_row
    key: [id]
    cursor: {column: created_at, kind: timestamp}
    state: {column: status, terminal: [approved, rejected, timed_out]}
    time_column: created_at
    json_columns: [approvers, delegates, fields, response_values]

  - name: agent_questions
    provisional: true
    class: open_row
    key: [id]
    cursor: {column: created_at, kind: timestamp}
    state: {column: status, terminal: [answered, timed_out, cancelled]}
    time_column: created_at
    json_columns: [options]

  # Rewritten when its workflow moves, with created_at left as it was.

  - name: workflow_instance_snapshots
    class: follow_parent
    key: [instance_id]
    parent: {table: workflow_instances, local: instance_id, remote: id}
    time_column: created_at
    json_columns: [workflow_json]

  # Small tables whose changes leave no trace to follow.

  - name: task_pull_requests
    class: snapshot
    key: [id]
    deletes: mirror
    time_column: created_at
    notes: A refresh deletes a task's rows and inserts them under new ids, so keeping deletes would pile up copies.

  - name: improvement_runs
    class: snapshot
    key: [id]
    time_column: created_at
    notes: applied and applied_at are set long after the insert.

  - name: improvement_findings
    class: snapshot
    key: [id]
    json_columns: [baseline_metrics]
    notes: A finding changes state while its run stays as it is.

  - name: pr_event_watermarks
    class: snapshot
    key: [source_id]

  - name: pr_event_dispatches
    class: snapshot
    key: [source_id, event_id, workflow_id]
