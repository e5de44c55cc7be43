-- The installed triggers, and the versions that live instances other than $1 configure.
SELECT
    to_jsonb(ARRAY(
        SELECT to_jsonb(h) || jsonb_build_object('relation', relation::bigint, 'health', coalesce(problem, 'sound'))
        FROM @schema@.capture_health() h)) AS installed,
    to_jsonb(ARRAY(
        SELECT jsonb_build_object('name', key, 'fingerprint', value) FROM @schema@.instance, jsonb_each_text(triggers)
        WHERE id <> $1 AND seen_at > clock_timestamp() - make_interval(secs => $2))) AS in_use
