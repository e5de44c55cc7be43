SELECT id, tenant_id, regexp_replace(url, '^([^/]*//)[^/?#]*@', E'\\1***@') AS url, event_types, description, enabled,
    disabled_reason, failing_since, rate_limit, p.name IS NOT NULL AS paused, created_at
FROM @schema@.endpoint LEFT JOIN @schema@.paused p ON p.name = id
WHERE ($1 IS NULL OR tenant_id = $1) AND ($2 IS NULL OR id = $2)
    AND (NOT $3 OR NOT enabled OR failing_since IS NOT NULL OR p.name IS NOT NULL)
ORDER BY tenant_id, id LIMIT $4
