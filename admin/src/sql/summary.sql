SELECT e.id, e.trigger_name, e.status, e.attempts, e.created_at,
    CASE WHEN e.status = 'pending' AND isfinite(e.deliver_at) THEN e.deliver_at END AS deliver_at,
    CASE WHEN e.scheduled_for BETWEEN '0001-01-02' AND '9999-12-30' THEN e.scheduled_for END AS scheduled_for,
    e.last_error, e.error_code, e.endpoint_id, e.message_id, m.tenant_id, m.event_type, e.traceparent,
    @skip_reason@ AS skip_reason, @merged_into@ AS merged_into, @merged_into_message@ AS merged_into_message,
    (SELECT true FROM @schema@.test_message WHERE message_id = e.message_id) IS TRUE AS is_test,
    (SELECT url FROM @schema@.endpoint WHERE id = e.endpoint_id) AS endpoint_url,
    greatest(e.attempts, (SELECT count(*) FROM @schema@.earlier_attempt WHERE event_id = e.id) + (e.attempted_at IS NOT NULL)::integer) AS attempts_ever,
    coalesce(e.shaped_by, e.trigger_name) AS captured_by, change.source,
    substring(left(change.content, 24) FROM '^{"op" ?: ?"([a-z]+)"') AS op,
    (SELECT json_object_agg(attname, coalesce(j -> 'new', j -> 'old') ->> attname ORDER BY position)
        FROM (SELECT @json@ WHERE octet_length(change.content) < 1000000 AND change.content LIKE '{"op"%}' OFFSET 0) parsed (j),
            @schema@.layout l, pg_index, unnest(indkey) WITH ORDINALITY k (number, position), pg_attribute
        WHERE l.source = change.source AND indrelid = l.relation AND indisprimary AND position <= indnkeyatts
            AND attrelid = indrelid AND attnum = number) AS key
FROM @schema@.event e LEFT JOIN @schema@.message m ON m.id = e.message_id,
LATERAL (
    SELECT coalesce(e.source, m.source), CASE WHEN coalesce(e.source, m.source) IS NOT NULL THEN coalesce(e.content, m.content) END
) change (source, content)
