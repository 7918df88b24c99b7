UPDATE task_executions SET status = 'success', cost_usd = (1 + abs(random() % 400)) / 100.0, completed_at = datetime()
WHERE status = 'running';
INSERT INTO task_executions(task_id, agent_id, status, cost_usd, created_at)
SELECT 'task', 'agent-' || (count(*) + 1), 'running', 0, datetime() FROM task_executions;
