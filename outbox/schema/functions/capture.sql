-- What the generated trigger functions lean on when the quick way to a row's JSON is closed: after
-- a column was renamed, for a huge row, or where a type has its own cast to json.

-- A row as JSON, or NULL if that is too large to store.
CREATE FUNCTION bounded_json(r record) RETURNS text LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    stored text;
BEGIN
    stored := to_json(r);
    RETURN CASE WHEN octet_length(stored) < 256 * 1024 * 1024 THEN stored END;
EXCEPTION WHEN OTHERS THEN
    RETURN NULL;
END $$;

-- A value through its type's output function, which is never a user's code.
CREATE FUNCTION plain_text(value anyelement) RETURNS text LANGUAGE plpgsql STRICT SET search_path FROM CURRENT AS $$
BEGIN
    RETURN format('%s', value);
EXCEPTION WHEN OTHERS THEN
    RETURN NULL;
END $$;

-- A tenant's id from a column of any type. NULL comes out empty, and char(n) without its padding.
CREATE FUNCTION tenant_text(value anyelement) RETURNS text LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    RETURN CASE pg_typeof(coalesce(value, NULL)) WHEN 'bpchar'::regtype THEN rtrim(concat(value)) ELSE concat(value) END;
END $$;

CREATE FUNCTION json_or_text(value anyelement) RETURNS json LANGUAGE plpgsql STRICT SET search_path FROM CURRENT AS $$
BEGIN
    RETURN to_json(value);
EXCEPTION WHEN OTHERS OR assert_failure THEN
    RETURN to_json(plain_text(value));
END $$;

-- SQL for the JSON of row `r` of a relation: of the columns `kept`, or else of all but `left_out`.
CREATE FUNCTION row_json_sql(relation oid, kept text[], left_out text[]) RETURNS text
LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off AS $$
BEGIN
    RETURN (
        WITH RECURSIVE chosen AS (
            SELECT attnum, attname, atttypid FROM pg_attribute
            WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped
                AND coalesce(attname = ANY (kept), attname <> ALL (left_out), true)
        ), part (attnum, type) AS (
            SELECT attnum, atttypid FROM chosen
            UNION
            SELECT part.attnum, inner_type FROM part JOIN pg_type t ON t.oid = type, LATERAL (
                VALUES (t.typbasetype), (t.typelem)
                UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid) i (inner_type)
            WHERE inner_type >= 16384
        )
        SELECT format('(SELECT bounded_json(p.*) FROM (SELECT %s) p)', string_agg(format(
            CASE (SELECT bool_and(is_trusted) FROM part JOIN json_cast USING (type) WHERE part.attnum = chosen.attnum)
                WHEN true THEN 'json_or_text(r.%1$I) AS %1$I'
                WHEN false THEN 'plain_text(r.%1$I) AS %1$I'
                ELSE 'r.%1$I' END, attname), ', ' ORDER BY attnum))
        FROM chosen);
END $$;

-- What the columns that a trigger's settings name are called now. PostgreSQL follows renames for
-- us in the column list of the trigger part `*_col`.
CREATE FUNCTION current_names(capture_name text, names text[]) RETURNS text[]
LANGUAGE plpgsql STRICT SET search_path FROM CURRENT AS $$
BEGIN
    RETURN ARRAY(
        SELECT coalesce((
            SELECT attname::text FROM capture c
            JOIN pg_trigger t ON t.tgname = ANY (c.parts) AND t.tgname LIKE '%\_col'
            JOIN pg_attribute ON attrelid = t.tgrelid AND attnum = t.tgattr[array_position(c.named, given) - 1]
            WHERE c.name = capture_name LIMIT 1), given)
        FROM unnest(names) WITH ORDINALITY n (given, position) ORDER BY position);
END $$;

-- A row's JSON, key and tenant, whatever has happened to its table. Never raises.
CREATE FUNCTION read_row(r anyelement, relation oid, capture_name text, kept text[], left_out text[],
    ordered_by text[], tenant_column text, OUT stored text, OUT key text, OUT tenant text)
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    source CONSTANT text := 'SELECT %s FROM (SELECT ($1).*) r';
BEGIN
    BEGIN
        EXECUTE format(source, row_json_sql(relation, current_names(capture_name, kept),
            left_out || current_names(capture_name, left_out))) INTO stored USING r;
        IF tenant_column IS NOT NULL THEN
            EXECUTE format(source, format('tenant_text(r.%I)', (current_names(capture_name, ARRAY[tenant_column]))[1]))
            INTO tenant USING r;
        END IF;
        IF ordered_by IS NOT NULL THEN
            -- Rows whose key is gone share one, which keeps their order.
            key := '';
            EXECUTE format(source, (SELECT format('ROW(%s)::text', string_agg(format('r.%I', name), ', '))
                FROM unnest(current_names(capture_name, ordered_by)) name)) INTO key USING r;
        END IF;
    EXCEPTION WHEN OTHERS THEN
        NULL;
    END;
END $$;

-- Non-negative, so that -1 is before every key.
CREATE FUNCTION key_hash(capture_name text, key text) RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN hashtextextended(capture_name || key COLLATE "C", 0) & 9223372036854775807;

-- Turns a row change into a message to its tenant. No endpoint can have an empty or over-long tenant.
CREATE FUNCTION send_change(capture_name text, source text, tenant text, type text, op text, key text, content text)
RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    change message;
BEGIN
    IF octet_length(tenant) BETWEEN 1 AND 512 THEN
        change := blank_message(tenant, replace(type, '{op}', op), jsonb_build_object('table', source, 'op', op));
        change.shaped_by := capture_name;
        change.source := source;
        change.content := content;
        change.size := coalesce(octet_length(content), 0);
        IF key IS NOT NULL THEN
            change.order_key := key_hash(capture_name, key);
            change.order_seq := nextval('order_seq');
        END IF;
        PERFORM fan_out(change);
    END IF;
END $$;

-- Changes whenever the table of this name, or a column of these relations, does. Read once per batch.
CREATE FUNCTION layout_stamp(schema_name name, table_name name, relations oid[]) RETURNS text
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN concat(
        (SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = schema_name AND relname = table_name),
        (SELECT array_agg(concat(attnum, attname, atttypid)) FROM pg_attribute WHERE attrelid = ANY (relations) AND attnum > 0));
END $$;
