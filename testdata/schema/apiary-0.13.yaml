# Recorded by `rowtide catalog capture`.
tables:
  agents:
    key: [id]
    indexed: [id]
    unique: [id]
    columns:
      id: TEXT
      description: TEXT
      status: TEXT
      current_task_id: TEXT
      queued_count: INTEGER
      total_completed: INTEGER
      avg_duration_ms: INTEGER
      success_rate: REAL
      last_task_ended_at: TIMESTAMP
      updated_at: TIMESTAMP
  approval_requests:
    key: [id]
    indexed: [id, workflow_instance_id, status, idempotency_key]
    unique: [id, idempotency_key]
    columns:
      id: TEXT
      workflow_instance_id: TEXT
      task_id: TEXT
      workflow_id: TEXT
      step_id: TEXT
      message: TEXT
      approvers: TEXT
      delegates: TEXT
      required_approvals: INTEGER
      fields: TEXT
      status: TEXT
      response_values: TEXT
      feedback: TEXT
      responded_by: TEXT
      response_channel: TEXT
      idempotency_key: TEXT
      created_at: DATETIME
      expires_at: DATETIME
      reminded_at: DATETIME
      escalated_at: DATETIME
      responded_at: DATETIME
  approval_responses:
    key: [id]
    autoincrement: true
    indexed: [id, request_id, idempotency_key]
    unique: [idempotency_key]
    columns:
      id: INTEGER
      request_id: TEXT
      decision: TEXT
      actor: TEXT
      approver: TEXT
      channel: TEXT
      idempotency_key: TEXT
      feedback: TEXT
      values_json: TEXT
      created_at: DATETIME
  ci_poll_checks:
    key: [id]
    autoincrement: true
    indexed: [id, workflow_instance_id]
    unique: []
    columns:
      id: INTEGER
      workflow_instance_id: TEXT
      step_id: TEXT
      status: TEXT
      pr_url: TEXT
      detail: TEXT
      checked_at: TIMESTAMP
  dispatch_attempts:
    key: [id]
    indexed: [id, job_id, state]
    unique: [id]
    columns:
      id: TEXT
      job_id: TEXT
      attempt_number: INTEGER
      worker_id: TEXT
      claim_token: TEXT
      state: TEXT
      lease_expires_at: TIMESTAMP
      heartbeat_at: TIMESTAMP
      started_at: TIMESTAMP
      finished_at: TIMESTAMP
      error_message: TEXT
  dispatch_jobs:
    key: [id]
    indexed: [id, idempotency_key, state]
    unique: [id, idempotency_key]
    columns:
      id: TEXT
      idempotency_key: TEXT
      project_id: TEXT
      source_id: TEXT
      task_id: TEXT
      workflow_id: TEXT
      agent_id: TEXT
      runner_id: TEXT
      pool: TEXT
      required_labels: TEXT
      required_capabilities: TEXT
      affinity_key: TEXT
      affinity_worker_id: TEXT
      payload_version: INTEGER
      payload: TEXT
      priority: INTEGER
      state: TEXT
      attempt_count: INTEGER
      max_attempts: INTEGER
      cancel_requested: INTEGER
      available_at: TIMESTAMP
      lease_attempt_id: TEXT
      lease_token: TEXT
      lease_worker_id: TEXT
      lease_expires_at: TIMESTAMP
      terminal_at: TIMESTAMP
      created_at: TIMESTAMP
      updated_at: TIMESTAMP
  dispatcher_state:
    key: [id]
    indexed: [id]
    unique: []
    columns:
      id: INTEGER
      status: TEXT
      uptime_seconds: INTEGER
      version: TEXT
      updated_at: TIMESTAMP
  execution_events:
    key: [id]
    autoincrement: true
    indexed: [id, type, task_id, workflow_instance_id]
    unique: []
    columns:
      id: INTEGER
      schema_version: INTEGER
      type: TEXT
      timestamp: TIMESTAMP
      task_id: TEXT
      workflow_id: TEXT
      workflow_instance_id: TEXT
      step_id: TEXT
      attempt_id: TEXT
      metadata: TEXT
  internal_tasks:
    key: [id]
    indexed: [id, parent_task_id, state]
    unique: [id]
    columns:
      id: TEXT
      parent_task_id: TEXT
      title: TEXT
      description: TEXT
      input: TEXT
      state: TEXT
      metadata: TEXT
      outstanding_workflows: INTEGER
      created_at: TIMESTAMP
      updated_at: TIMESTAMP
      dedup_key: TEXT
      generation: INTEGER
  pr_event_dispatches:
    key: [source_id, event_id, workflow_id]
    indexed: [source_id]
    unique: []
    columns:
      source_id: TEXT
      event_id: TEXT
      workflow_id: TEXT
      pr_number: INTEGER
      dispatched_at: TIMESTAMP
  pr_event_watermarks:
    key: [source_id]
    indexed: [source_id]
    unique: [source_id]
    columns:
      source_id: TEXT
      watermark: TIMESTAMP
  service_logs:
    key: [id]
    autoincrement: true
    indexed: [id, timestamp]
    unique: []
    columns:
      id: INTEGER
      level: TEXT
      message: TEXT
      component: TEXT
      timestamp: TIMESTAMP
  source_bindings:
    key: [id]
    indexed: [id, task_id, source_id]
    unique: [id]
    columns:
      id: TEXT
      task_id: TEXT
      source_id: TEXT
      source_item_id: TEXT
      source_item_url: TEXT
      source_item_number: TEXT
      created_at: TIMESTAMP
  step_runs:
    key: [id]
    indexed: [id, workflow_instance_id]
    unique: [id]
    columns:
      id: TEXT
      workflow_instance_id: TEXT
      step_id: TEXT
      agent_id: TEXT
      state: TEXT
      output: TEXT
      structured_output: TEXT
      summary: TEXT
      exit_code: INTEGER
      skipped_cached: BOOLEAN
      started_at: TIMESTAMP
      finished_at: TIMESTAMP
      publish_payload: TEXT
      publish_state: TEXT
      spawned_task_id: TEXT
      input_prompt: TEXT
      input_tokens: INTEGER
      output_tokens: INTEGER
      total_tokens: INTEGER
      cache_creation_tokens: INTEGER
      cache_read_tokens: INTEGER
      num_turns: INTEGER
      num_tool_calls: INTEGER
      cost_usd: REAL
  task_checkpoints:
    key: [id]
    autoincrement: true
    indexed: [id]
    unique: []
    columns:
      id: INTEGER
      task_id: TEXT
      attempt: INTEGER
      stage: TEXT
      metadata: TEXT
      created_at: TIMESTAMP
  task_executions:
    key: [id]
    autoincrement: true
    indexed: [id, task_id]
    unique: []
    columns:
      id: INTEGER
      task_id: TEXT
      agent_id: TEXT
      title: TEXT
      task_number: TEXT
      task_url: TEXT
      model: TEXT
      runner: TEXT
      attempt: INTEGER
      status: TEXT
      started_at: TIMESTAMP
      completed_at: TIMESTAMP
      duration_ms: INTEGER
      error_message: TEXT
      can_retry: BOOLEAN
      next_retry_at: TIMESTAMP
      created_at: TIMESTAMP
      pid: INTEGER
      heartbeat_at: TIMESTAMP
      heartbeat_count: INTEGER
      input_tokens: INTEGER
      output_tokens: INTEGER
      total_tokens: INTEGER
      cache_creation_tokens: INTEGER
      cache_read_tokens: INTEGER
      num_turns: INTEGER
      num_tool_calls: INTEGER
      cost_usd: REAL
      workflow_instance_id: TEXT
      step_id: TEXT
      input_prompt: TEXT
      output_text: TEXT
      credit_exhausted: INTEGER
      failure_kind: TEXT
  task_logs:
    key: [id]
    autoincrement: true
    indexed: [id, task_id, timestamp]
    unique: []
    columns:
      id: INTEGER
      task_id: TEXT
      level: TEXT
      message: TEXT
      timestamp: TIMESTAMP
  task_pull_requests:
    key: [id]
    indexed: [id, task_id]
    unique: [id]
    columns:
      id: TEXT
      task_id: TEXT
      source_id: TEXT
      pr_number: INTEGER
      pr_url: TEXT
      pr_state: TEXT
      seq: INTEGER
      created_at: TIMESTAMP
  tasks:
    key: [id]
    indexed: [id, agent_id, state, created_at]
    unique: [id]
    columns:
      id: TEXT
      source_id: TEXT
      title: TEXT
      agent_id: TEXT
      state: TEXT
      started_at: TIMESTAMP
      completed_at: TIMESTAMP
      duration_ms: INTEGER
      success: BOOLEAN
      output: TEXT
      full_output: TEXT
      error_message: TEXT
      created_at: TIMESTAMP
      updated_at: TIMESTAMP
  worker_registrations:
    key: [id]
    indexed: [id, last_heartbeat]
    unique: [id]
    columns:
      id: TEXT
      protocol_version: INTEGER
      pool: TEXT
      labels: TEXT
      capabilities: TEXT
      capacity: INTEGER
      ready: INTEGER
      draining: INTEGER
      active_jobs: INTEGER
      last_heartbeat: TIMESTAMP
      registered_at: TIMESTAMP
      updated_at: TIMESTAMP
  workflow_instance_snapshots:
    key: [instance_id]
    indexed: [instance_id]
    unique: [instance_id]
    columns:
      instance_id: TEXT
      workflow_json: TEXT
      created_at: TIMESTAMP
  workflow_instances:
    key: [id]
    indexed: [id, cell_id, state, parent_instance_id, task_id]
    unique: [id]
    columns:
      id: TEXT
      workflow_id: TEXT
      cell_id: TEXT
      source_id: TEXT
      state: TEXT
      parent_instance_id: TEXT
      resumed_from: TEXT
      created_at: TIMESTAMP
      updated_at: TIMESTAMP
      task_id: TEXT
      task_generation: INTEGER
