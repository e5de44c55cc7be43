-- An instance that was killed stays registered for a while, but its connections end at once. Release
-- 0.1.0 does not register its database, so its instances count wherever they seem to be.
SELECT (SELECT min(name) FROM @schema@.environment) AS environment,
    (SELECT count(*) FROM @schema@.event WHERE status = 'pending') + (SELECT count(*) FROM @schema@.outbound) AS pending,
    (SELECT count(*) FROM @schema@.event WHERE status = 'dead') AS dead,
    (SELECT count(*) FROM @schema@.endpoint) AS endpoints,
    (SELECT count(*) FROM @schema@.instance
        WHERE seen_at > now() - make_interval(secs => $1) AND coalesce(database = @schema@.database_identity(), true)
            AND EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()
                AND application_name = coalesce(instance.application_name, 'graphpg-events'))) AS instances
