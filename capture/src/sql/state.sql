SELECT migration, oldest_release, notify,
    to_jsonb(ARRAY(
        SELECT jsonb_build_array(name, fingerprint, relation::bigint, problem) FROM @schema@.capture_health())),
    to_jsonb(ARRAY(
        SELECT jsonb_build_array(key, value) FROM @schema@.instance, jsonb_each_text(triggers)
        WHERE id <> $1 AND seen_at > clock_timestamp() - make_interval(secs => $2)))
FROM @schema@.version
