SELECT $1 AS id, coalesce(m.created_at, e.created_at) AS created_at, e.scheduled_for, e.traceparent,
    -- An event that has ended is shown as it was for its last attempt.
    greatest(e.attempts - (e.status <> 'pending')::integer, 0) AS attempts,
    e.from_cron IS TRUE AS from_cron, coalesce(m.id, e.message_id) AS message_id, m.event_type, m.shaped_by,
    coalesce(m.shaped_by, e.trigger_name) AS trigger, coalesce(e.source, m.source) AS source,
    m.source IS NULL AND m.content IS NOT NULL AS is_raw, (SELECT content_type FROM @schema@.raw_content_type WHERE message_id = m.id),
    e.keeps_payload IS FALSE AND m.id IS NULL AS is_deleted,
    CASE WHEN coalesce(octet_length(e.content), m.size) <= $3
        THEN coalesce(e.content, m.content, CASE WHEN m.source IS NULL THEN m.payload::text END) END AS content
FROM (SELECT * FROM @schema@.event WHERE id = $1) e FULL JOIN (SELECT * FROM @schema@.message WHERE id = $2) m ON true
