-- The body of a trigger's function. function.rs fills in the parts that the settings decide.
#variable_conflict use_variable
DECLARE
    the_context text := coalesce(',"context":' || to_json(nullif(current_setting('graphpg_events.context', true), ''))::text, '');
    -- Whether to_json() could run a cast, and whether we trust them all. NULL is the usual case.
    casts_trusted boolean;
    the_op text := lower(TG_OP);
    the_ops text[] := ARRAY[the_op];
    old_row text; old_key text; old_tenant text;
    new_row text; new_key text; new_tenant text;
    blanked_row record;
    was_read boolean := false;
    is_wanted boolean;
    the_change text;
    the_time timestamptz;
    the_count bigint;
    did_wake boolean;
BEGIN
@skip@
@unchanged@
    PERFORM FROM pg_cast WHERE castsource >= 16384 AND casttarget = 'json'::regtype LIMIT 1;
    IF FOUND THEN
        SELECT bool_and(is_trusted) INTO casts_trusted FROM json_cast
        WHERE EXISTS (SELECT FROM pg_attribute WHERE attrelid = TG_RELID AND atttypid >= 16384);
    END IF;

    IF TG_LEVEL = 'STATEMENT' THEN
        the_change := '{"op":"' || the_op || CASE the_op WHEN 'insert' THEN '","new":' ELSE '","old":' END;
        IF casts_trusted IS NULL THEN
            INSERT INTO event (id, created_at, deliver_at, ready, trigger_name, source, content)
            SELECT new_id(c.at), c.at, c.at, true, @name@, TG_ARGV[0], c.stored FROM (
                SELECT clock_timestamp() AS at, the_change || CASE WHEN pg_column_size(r.*) < 262144
                    THEN to_json(r.*)::text ELSE bounded_json(r.*) END || (the_context || '}') AS stored
                FROM changed r OFFSET 0) c;
        ELSE
            EXECUTE format('INSERT INTO event (id, created_at, deliver_at, ready, trigger_name, source, content)
                SELECT new_id(at), at, at, true, $1, $2, stored
                FROM (SELECT clock_timestamp() AS at, $3 || %s || $4 AS stored FROM changed r OFFSET 0) c',
                row_json_sql(TG_RELID, NULL, NULL)) USING @name@, TG_ARGV[0], the_change, the_context || '}';
        END IF;
        GET DIAGNOSTICS the_count = ROW_COUNT;
        did_wake := the_count > 0 AND wake();
        RETURN NULL;
    END IF;
@early_conditions@
    -- Nothing is written in here, so catching costs no subtransaction id.
    IF casts_trusted IS NOT FALSE THEN
        BEGIN
            IF the_op <> 'insert' THEN
                @read_old@
            END IF;
            IF the_op <> 'delete' THEN
                @read_new@
            END IF;
            was_read := coalesce(octet_length(old_row), 0)::bigint + coalesce(octet_length(new_row), 0) < 256 * 1024 * 1024;
        EXCEPTION WHEN OTHERS OR assert_failure THEN
            NULL;
        END;
    END IF;
    IF NOT was_read AND the_op <> 'insert' THEN
        SELECT * INTO old_row, old_key, old_tenant FROM read_row(OLD, TG_RELID, @name@, @read_arguments@);
    END IF;
    IF NOT was_read AND the_op <> 'delete' THEN
        SELECT * INTO new_row, new_key, new_tenant FROM read_row(NEW, TG_RELID, @name@, @read_arguments@);
    END IF;

    IF the_op = 'update' AND old_tenant IS DISTINCT FROM new_tenant THEN
        the_ops := '{delete,insert}';
    ELSIF old_row = new_row THEN
        RETURN NULL;
    END IF;
    FOREACH the_op IN ARRAY the_ops LOOP
@late_conditions@
        the_change := '{"op":"' || the_op || '"' || CASE the_op WHEN 'insert' THEN '' ELSE ',"old":' || old_row END
            || CASE the_op WHEN 'delete' THEN '' ELSE ',"new":' || new_row END || @ending@;
        @store@
    END LOOP;
    RETURN NULL;
END
