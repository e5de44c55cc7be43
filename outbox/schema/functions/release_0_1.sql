-- What only release 0.1.0 calls. Its instances and its triggers work on through a rolling upgrade.

CREATE FUNCTION survey(below text, page integer,
    OUT destinations text[], OUT trigger_names text[], OUT last_seen text, OUT next_due_in double precision)
LANGUAGE sql SET search_path FROM CURRENT AS $$
    SELECT destinations, trigger_names, last_seen, next_due_in FROM find_work(below, page, NULL, NULL)
$$;

CREATE FUNCTION claim(token bigint, lease double precision, asks jsonb, byte_budget bigint, shapers text[],
    largest integer, due_by timestamptz)
RETURNS TABLE (
    id uuid, created_at timestamptz, deliver_at timestamptz, attempts integer, was_attempted boolean,
    is_ordered boolean, size integer, scheduled_for timestamptz, message_id text, event_type text,
    shaped_by text, source text, content bytea, progress jsonb
) LANGUAGE sql SET search_path FROM CURRENT AS $$
    SELECT id, created_at, deliver_at, attempts, was_attempted, order_key IS NOT NULL, size, scheduled_for, message_id,
        event_type, shaped_by, source, content, progress
    FROM claim_events($1, $2, $3, $4, $5, $6, $7) WITH ORDINALITY
    -- Each destination's events come first, and then its progress.
    ORDER BY max(ordinality) OVER (PARTITION BY destination), ordinality
$$;

-- A claim that was running during the upgrade calls this. It answers as if another claim had the keys.
CREATE FUNCTION key_heads(target text, after bigint, most integer, due_by timestamptz, shapers text[],
    OUT heads uuid[], OUT reached bigint)
LANGUAGE sql SET search_path FROM CURRENT AS $$
    SELECT NULL::uuid[], coalesce(after, -1)
$$;

CREATE FUNCTION record(
    ids uuid[], tokens bigint[], claimed_attempts integer[], were_attempted boolean[], statuses text[],
    started_ago double precision[], durations_ms integer[], status_codes integer[], errors text[], responses text[],
    retry_in double precision[]
) RETURNS uuid[] LANGUAGE sql SET search_path FROM CURRENT AS $$
    SELECT locked FROM record_outcomes($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, true)
$$;

CREATE FUNCTION renew(ids uuid[], tokens bigint[], lease double precision) RETURNS void
LANGUAGE sql SET search_path FROM CURRENT AS $$
    SELECT set_leases(ids, tokens, lease)
$$;

CREATE FUNCTION record_health(answered text[], failed text[], failed_ago double precision[], gone boolean[],
    disable_after double precision) RETURNS bigint
LANGUAGE sql SET search_path FROM CURRENT AS $$
    SELECT abandoned FROM note_health($1, $2, $3, $4, $5)
$$;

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

-- Installs one trigger, unless it is there as described.
--   watched   an update counts if one of these columns changes; empty to leave it to `body`
--   required  columns that `body` names
--   optional  columns that it names, and which need not exist yet
CREATE FUNCTION install_capture(capture_name text, wanted text, target regclass, operations text[], per_row boolean,
    watched text[], required text[], optional text[], body text) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    handler text := 'on_' || capture_name;
    -- Triggers fire in name order, and changes must be numbered before the application's own make more.
    prefix text := format('0_graphpg_%s_%s_', capture_name, left(encode(sha256(convert_to(current_schema, 'UTF8')), 'hex'), 6));
    captured record;
    source text;
    named text[];
    op text;
    parts jsonb := '{}';
    part record;
BEGIN
    IF EXISTS (SELECT FROM capture_health() h
        WHERE h.name = capture_name AND h.fingerprint = wanted AND h.relation = target AND h.problem IS DISTINCT FROM 'dropped')
    THEN
        RETURN;
    END IF;
    SELECT * INTO captured FROM pg_class WHERE oid = target;
    IF captured.relkind NOT IN ('r', 'p') THEN
        PERFORM refuse('wrong_object_type', 'trigger %s: %s is not a table', capture_name, target::text);
    END IF;
    source := format('%s.%I', captured.relnamespace::regnamespace, captured.relname);
    -- Statement triggers fire last, so a change made by the application's own row trigger would be
    -- stamped before the insert that caused it.
    per_row := per_row OR is_in_tree(target) OR EXISTS (SELECT FROM pg_trigger
        WHERE tgrelid = target AND NOT tgisinternal AND tgtype & 3 = 1 AND tgname NOT LIKE '0\_graphpg\_%');
    named := ARRAY(SELECT unnest(required) UNION
        SELECT attname::text COLLATE "default" FROM pg_attribute WHERE attrelid = target AND attnum > 0 AND attname = ANY (optional));

    FOREACH op IN ARRAY operations LOOP
        IF op = 'update' THEN
            -- Not IS DISTINCT FROM: json, point and xml have no equality, and would fail the user's update.
            parts := parts || jsonb_build_object('upd', 'UPDATE ON ' || source || ' FOR EACH ROW' || CASE
                WHEN watched = '{}' THEN ''
                ELSE (SELECT format(' WHEN (record_image_ne(ROW(%s), ROW(%s)))',
                    string_agg(format('OLD.%I', c), ', '), string_agg(format('NEW.%I', c), ', ')) FROM unnest(watched) c) END);
        ELSIF per_row THEN
            parts := parts || jsonb_build_object(left(op, 3), format('%s ON %s FOR EACH ROW', op, source));
        ELSE
            op := format('%s ON %s REFERENCING %s TABLE AS changed', op, source, CASE op WHEN 'insert' THEN 'NEW' ELSE 'OLD' END);
            -- `solo` never fires. While it exists, PostgreSQL refuses to put the table under a parent,
            -- through which writes would go unseen.
            parts := parts || jsonb_build_object(left(op, 3), op || ' FOR EACH STATEMENT', 'solo', op || ' FOR EACH ROW WHEN (false)');
        END IF;
    END LOOP;
    IF named <> '{}' THEN
        parts := parts || jsonb_build_object('col', format('UPDATE OF %s ON %s FOR EACH STATEMENT WHEN (false)',
            (SELECT string_agg(quote_ident(c), ', ') FROM unnest(named) c), source));
    END IF;

    PERFORM drop_capture(capture_name);
    EXECUTE format($f$CREATE FUNCTION %I() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT
        SET TimeZone = 'UTC' SET DateStyle = 'ISO' SET IntervalStyle = 'iso_8601' SET bytea_output = 'hex'
        SET extra_float_digits = 1 SET lc_monetary FROM CURRENT SET standard_conforming_strings = on AS %L$f$, handler, body);
    FOR part IN SELECT * FROM jsonb_each_text(parts) LOOP
        EXECUTE format('CREATE TRIGGER %I AFTER %s EXECUTE FUNCTION %I(%L)', prefix || part.key, part.value, handler, source);
    END LOOP;

    FOR part IN SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS grantee
        FROM pg_proc, aclexplode(coalesce(proacl, acldefault('f', proowner)))
        WHERE oid = quote_ident(handler)::regproc AND grantee <> proowner
    LOOP
        EXECUTE format('REVOKE ALL ON FUNCTION %I FROM %s', handler, part.grantee);
    END LOOP;
    -- A new partition gets copies of the triggers, for which its maker needs this right.
    IF captured.relkind = 'p' THEN
        EXECUTE format('GRANT EXECUTE ON FUNCTION %I TO %s', handler, captured.relowner::regrole);
    END IF;

    INSERT INTO capture (name, fingerprint, source, parts, named)
    VALUES (capture_name, wanted, source, ARRAY(SELECT prefix || jsonb_object_keys(parts)), named);
    -- A renamed table keeps what is remembered of its columns.
    INSERT INTO layout (source, relation, columns)
    VALUES (source, target, coalesce((SELECT columns FROM layout WHERE relation = target AND columns <> '{}' LIMIT 1), '{}'))
    ON CONFLICT ON CONSTRAINT layout_pkey DO UPDATE SET relation = target;
END $$;

-- A send() that was under way during the upgrade calls this.
CREATE FUNCTION fan_out(new_message message) RETURNS integer LANGUAGE sql SET search_path FROM CURRENT AS $$
    SELECT fan_out($1, NULL)
$$;

-- So does a call for an endpoint.
CREATE FUNCTION check_endpoint(e endpoint) RETURNS void LANGUAGE sql SET search_path FROM CURRENT AS $$
    SELECT check_endpoint($1, NULL)
$$;
