-- Telling the database that an engine is meant for from a copy of it.

-- Differs between a database and any copy of it that is in use, however the copy was made.
CREATE FUNCTION database_identity() RETURNS text LANGUAGE sql STABLE SET search_path FROM CURRENT AS $$
    SELECT concat(oid, '/', extract(epoch FROM pg_postmaster_start_time())) FROM pg_database WHERE datname = current_database()
$$;

-- Raises unless the caller sees the whole outbox. Otherwise an event's message or endpoint may only seem to be
-- missing, so nothing may be claimed or swept. A restore adds the keys after it has loaded the rows.
CREATE FUNCTION check_complete() RETURNS void LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
BEGIN
    IF num_nulls(to_regclass('event_pkey'), to_regclass('message_pkey'),
        to_regclass('endpoint_pkey'), to_regclass('paused_pkey'), to_regclass('environment_pkey')) > 0
    THEN
        PERFORM refuse('object_not_in_prerequisite_state', 'the outbox lacks its keys: let the restore finish');
    ELSIF row_security_active('event'::regclass) OR row_security_active('message'::regclass) OR row_security_active('message_options'::regclass)
        OR row_security_active('endpoint'::regclass) OR row_security_active('paused'::regclass)
        OR row_security_active('environment'::regclass) OR row_security_active('lease'::regclass)
    THEN
        PERFORM refuse('object_not_in_prerequisite_state', 'row-level security hides rows of the outbox: `check` says how to turn it off');
    END IF;
END $$;

-- Raises unless the engine may send. Every claim asks, so that no event goes out
-- between the restore of a copy and the engine's noticing it.
CREATE FUNCTION may_claim(is_other_environment boolean) RETURNS boolean LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
BEGIN
    IF check_complete() IS NOT NULL AND is_other_environment THEN
        PERFORM refuse('object_not_in_prerequisite_state', 'the database belongs to another environment');
    -- A claim sees the leases before it only if each of its statements sees the latest commits. Only a pooler can leave it at another level.
    ELSIF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
        PERFORM refuse('object_not_in_prerequisite_state',
            'the pooler runs claims as %s: run ALTER ROLE %I SET default_transaction_isolation = ''read committed'', and restart the pooler',
            current_setting('transaction_isolation'), session_user);
    END IF;
    RETURN true;
END $$;

-- Two restores into new servers can give out the very same oids, and the second database would pass for the first. So
-- a database that has been restored takes an oid that no restore gives. Otherwise this does nothing.
CREATE FUNCTION renew_origin() RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    former text;
    propagation text;
BEGIN
    IF (TABLE own_origin) IN (TABLE marked_origin) THEN
        RETURN;
    END IF;
    LOCK endpoint IN EXCLUSIVE MODE;
    former := (TABLE own_origin);
    propagation := set_citus('enable_ddl_propagation', 'off');
    DROP TYPE origin_mark;
    CREATE TYPE origin_mark AS ENUM ();
    PERFORM set_citus('enable_ddl_propagation', propagation);
    -- The new oid can be the very one that the original took, so a copied endpoint must not keep its origin.
    UPDATE endpoint SET origin = CASE origin WHEN former THEN (TABLE own_origin) ELSE 'unknown' END WHERE origin IS NOT NULL;
    DELETE FROM marked_origin;
    INSERT INTO marked_origin (origin) TABLE own_origin;
END $$;

-- Lets the events of the endpoints that came with a dump go out.
CREATE FUNCTION adopt_endpoints() RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM renew_origin(), wake();
    UPDATE endpoint SET origin = (TABLE own_origin) WHERE id IN (TABLE copied_endpoint);
    PERFORM note_action('database.adopt', NULL);
END $$;

-- Takes from a copy whatever could reach the original's receivers, or sign in the original's name.
CREATE FUNCTION disarm_copy() RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    DELETE FROM event WHERE status <> 'delivered';
    UPDATE message SET missed_by = NULL WHERE missed_by IS NOT NULL;
    UPDATE endpoint SET enabled = false, disabled_reason = 'the database is a copy', changed_at = clock_timestamp(),
        secret = checked_secret(NULL), is_unprefixed = NULL, retired_secrets = '[]', headers = '{}',
        url = regexp_replace(url COLLATE "C", '^([^/]*//)[^/?#]*@', E'\\1');
    DELETE FROM sealing_key;
    DELETE FROM console_session;
    DELETE FROM outbound;
    DELETE FROM instance;
    DELETE FROM lease;
    DELETE FROM dead_count;
    DELETE FROM portal_access;
    DELETE FROM api_reply;
    PERFORM note_action('database.disarm', NULL);
END $$;
