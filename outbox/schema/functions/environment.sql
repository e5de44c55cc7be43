-- Telling the database that an engine is meant for from a copy of it.

-- Differs between a database and any copy of it that is in use, however the copy was made.
CREATE FUNCTION database_identity() RETURNS text LANGUAGE sql STABLE SET search_path FROM CURRENT AS $$
    SELECT concat(oid, '/', extract(epoch FROM pg_postmaster_start_time())) FROM pg_database WHERE datname = current_database()
$$;

-- A restore adds the keys after it has loaded the rows. Until then, an event's message or endpoint may
-- be missing only for now, so nothing may be claimed or swept.
CREATE FUNCTION check_restored() RETURNS void LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
BEGIN
    IF num_nulls(to_regclass('event_pkey'), to_regclass('intake_pkey'), to_regclass('message_pkey'),
        to_regclass('endpoint_pkey'), to_regclass('paused_pkey'), to_regclass('environment_pkey')) > 0
    THEN
        PERFORM refuse('object_not_in_prerequisite_state', 'the outbox lacks its keys: let the restore finish');
    END IF;
END $$;

-- Raises unless an engine of this environment may send. Every claim asks, so that no event goes out
-- between the restore of a copy and the engine's noticing it.
CREATE FUNCTION may_send(own_environment text) RETURNS boolean LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM check_restored();
    IF EXISTS (SELECT FROM environment WHERE name IS DISTINCT FROM own_environment) THEN
        PERFORM refuse('object_not_in_prerequisite_state', 'the database belongs to another environment');
    END IF;
    RETURN true;
END $$;

-- Takes from a copy whatever could reach the original's receivers, or sign in the original's name.
CREATE FUNCTION disarm_copy() RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    DELETE FROM event WHERE status <> 'delivered';
    UPDATE message SET missed_by = NULL WHERE missed_by IS NOT NULL;
    UPDATE endpoint SET enabled = false, disabled_reason = 'the database is a copy', changed_at = clock_timestamp(),
        secret = checked_secret(NULL), retired_secrets = '[]', headers = '{}';
    DELETE FROM outbound;
    DELETE FROM instance;
    DELETE FROM death;
    DELETE FROM portal_access;
    DELETE FROM api_reply;
END $$;
