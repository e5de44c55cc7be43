SELECT id, e.tenant_id, url, event_types, event_patterns, channels, e.filter, e.version, e.signature,
    uid, fetched_at, is_temporary IS TRUE AS is_temporary, description, enabled, disabled_reason, failing_since, rate_limit, p.name IS NOT NULL AS paused,
    @schema@.paused_as('_webhooks', NULL, NULL) AS paused_with, created_at,
    coalesce(updated_at, created_at) AS updated_at, (
        SELECT coalesce(jsonb_object_agg(key, coalesce(value, 'null')), '{}')
        FROM jsonb_each_text(CASE jsonb_typeof(metadata) WHEN 'object' THEN metadata ELSE jsonb_build_object('value', metadata) END)
    ) AS metadata
FROM @schema@.endpoint e LEFT JOIN @schema@.endpoint_options ON endpoint_id = id LEFT JOIN @schema@.paused p ON p.name = id
WHERE ($1 IS NULL OR e.tenant_id = $1) AND ($2 IS NULL OR id = $2)
    AND (NOT $3 OR NOT enabled OR failing_since IS NOT NULL OR p.name IS NOT NULL)
    AND ($5 IS NULL OR CASE WHEN $6 THEN id < $5 ELSE id > $5 END)
ORDER BY CASE WHEN $4 IS NULL THEN e.tenant_id END, CASE WHEN $6 THEN id END DESC, id LIMIT $4
