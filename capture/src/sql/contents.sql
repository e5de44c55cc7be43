-- An instance that was killed stays registered for a while, but its connections end at once.
SELECT (SELECT min(name) FROM @schema@.environment) AS environment,
    (SELECT count(*) FROM @schema@.event WHERE status = 'pending') + (SELECT count(*) FROM @schema@.outbound) AS pending,
    (SELECT count(*) FROM @schema@.event WHERE status = 'dead') AS dead,
    (SELECT count(*) FROM @schema@.endpoint) AS endpoints,
    (SELECT count(*) FROM @schema@.copied_endpoint) AS copied_endpoints,
    (SELECT count(*) FROM @schema@.instance
        WHERE seen_at > now() - make_interval(secs => $1) AND database = @schema@.database_identity()
            AND EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()
                AND application_name = instance.application_name)) AS instances
