SELECT e.id, e.trigger_name, e.status, e.attempts, e.created_at,
    CASE WHEN e.status = 'pending' AND isfinite(e.deliver_at) THEN e.deliver_at END AS deliver_at,
    e.last_error, e.endpoint_id, e.message_id, m.tenant_id, m.event_type
FROM @schema@.event e LEFT JOIN @schema@.message m ON m.id = e.message_id
