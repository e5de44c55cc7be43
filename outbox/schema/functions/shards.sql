-- More than one database. A shard has an outbox of its own for its row events, and its messages go to the home.

-- become_shard() replaces this, so that a database which is no shard pays nothing for the question. An upgrade
-- leaves the replacement alone only while this definition stays the same.
CREATE FUNCTION is_shard() RETURNS boolean LANGUAGE sql IMMUTABLE RETURN false;

CREATE FUNCTION become_shard() RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    propagation text;
BEGIN
    IF is_shard() THEN
        RETURN;
    ELSIF EXISTS (SELECT FROM home) OR EXISTS (SELECT FROM endpoint) THEN
        PERFORM refuse('object_not_in_prerequisite_state',
            'this database has endpoints or is a home, so it cannot be a shard: name it in DATABASE_URL alone');
    END IF;
    propagation := set_citus('enable_ddl_propagation', 'off');
    CREATE OR REPLACE FUNCTION is_shard() RETURNS boolean LANGUAGE sql IMMUTABLE RETURN true;
    PERFORM set_citus('enable_ddl_propagation', propagation);
END $$;

-- Marks this database as a home, and lists the types of message that these triggers send.
CREATE FUNCTION become_home(triggers jsonb) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO home (event_types)
    SELECT jsonb_object_agg(key, value) FROM jsonb_populate_recordset(NULL::trigger_settings, triggers) t, jsonb_each_text(types_of_trigger(t))
    ON CONFLICT (is_home) DO UPDATE SET event_types = excluded.event_types;
    PERFORM list_types_of_triggers();
END $$;

CREATE FUNCTION check_home() RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF is_shard() THEN
        PERFORM refuse('object_not_in_prerequisite_state',
            'this database is a shard: call this function at the home, which is the database of DATABASE_URL');
    END IF;
END $$;

CREATE FUNCTION tenant_hash(tenant text) RETURNS bytea LANGUAGE sql STABLE RETURN sha256(convert_to(tenant, getdatabaseencoding()));

-- At a home, makes it drop the tenant's messages that are still on their way from a shard.
CREATE FUNCTION note_erasure(tenant text) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF EXISTS (SELECT FROM home) THEN
        -- A batch that is being accepted must commit first, so that its messages are erased too.
        PERFORM pg_advisory_xact_lock(hashtextextended(current_schema || ' erasure', 0));
        INSERT INTO erasure (tenant_hash, erased_at) VALUES (tenant_hash(tenant), clock_timestamp())
        ON CONFLICT (tenant_hash) DO UPDATE SET erased_at = excluded.erased_at;
    END IF;
END $$;
