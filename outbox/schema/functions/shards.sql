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

-- What fan_out() does on a shard.
CREATE FUNCTION send_home(m message, to_channels text[]) RETURNS integer LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    woke boolean;
BEGIN
    INSERT INTO outbound (id, tenant_id, event_type, payload, idempotency_key, created_at, size, order_key, shaped_by, source, content, channels)
    VALUES (m.id, m.tenant_id, m.event_type, m.payload, m.idempotency_key, m.created_at, m.size, m.order_key, m.shaped_by,
        m.source, m.content, to_channels);
    woke := wake();
    RETURN 0;
END $$;

-- The oldest messages on a shard, as the JSON that accept_messages() takes. It returns no row while another
-- transaction is forwarding, because two at once could change the messages' order. The payload goes as text,
-- in which a JSON null stays one.
CREATE FUNCTION next_outbound(most integer, most_bytes bigint) RETURNS TABLE (positions bigint[], origins jsonb, messages text)
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off SET DateStyle = 'ISO' AS $$
BEGIN
    IF pg_try_advisory_xact_lock(hashtextextended(current_schema || ' outbound', 0)) THEN
        RETURN QUERY
        SELECT array_agg(position), coalesce(jsonb_agg(DISTINCT ARRAY[shaped_by, source]) FILTER (WHERE source IS NOT NULL), '[]'),
            convertible(json_agg(json_build_object('id', id, 'tenant_id', tenant_id, 'event_type', event_type, 'payload_text', payload::text,
                'idempotency_key', idempotency_key, 'created_at', created_at, 'size', size, 'order_key', order_key,
                'shaped_by', shaped_by, 'source', source, 'content', content, 'channels', channels) ORDER BY position)::text, '?')
        FROM (SELECT *, sum(size) OVER (ORDER BY position) - size AS bytes_before FROM (SELECT * FROM outbound ORDER BY position LIMIT most) oldest) counted
        WHERE bytes_before < most_bytes HAVING count(*) > 0;
    END IF;
END $$;

-- Stores a shard's messages at the home in their order, each only once. It returns the id of its row in `accepted`.
CREATE FUNCTION accept_messages(from_shard text, messages json) RETURNS uuid
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
DECLARE
    receipt uuid := gen_random_uuid();
    earlier text[];
    ids text[] := '{}';
    item json;
    given message;
BEGIN
    PERFORM check_home(), pg_advisory_xact_lock(hashtextextended(current_schema || ' accept ' || from_shard, 0)),
        pg_advisory_xact_lock_shared(hashtextextended(current_schema || ' erasure', 0));
    earlier := ARRAY(SELECT unnest(message_ids) FROM accepted WHERE shard = from_shard);
    FOR item IN SELECT * FROM json_array_elements(messages) LOOP
        given := json_populate_record(NULL::message, item);
        ids := ids || given.id;
        CONTINUE WHEN given.id = ANY (earlier) OR EXISTS (SELECT FROM message WHERE id = given.id) OR EXISTS (
            SELECT FROM erasure WHERE tenant_hash = tenant_hash(given.tenant_id) AND erased_at >= given.created_at);
        given.payload := (item ->> 'payload_text')::jsonb;
        IF given.source IS NOT NULL THEN
            -- Its transform must run on the shard that has its row.
            given.payload := given.payload || jsonb_build_object('shard', from_shard);
        END IF;
        given.order_seq := CASE WHEN given.order_key IS NOT NULL THEN nextval('order_seq') END;
        PERFORM fan_out(given, (json_populate_record(NULL::message_options, item)).channels);
    END LOOP;
    INSERT INTO accepted (id, shard, message_ids) VALUES (receipt, from_shard, ids);
    RETURN receipt;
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
