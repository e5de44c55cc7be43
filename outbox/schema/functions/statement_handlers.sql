-- Writing the function of a trigger that captures a whole statement at once. The changed rows are in the
-- transition tables `old_rows` and `new_rows`.

-- The start of a statement that stores changes. The caller adds their content and where they come from.
CREATE FUNCTION storing_sql(capture_name text, source text, trace_from_sql boolean DEFAULT false) RETURNS text LANGUAGE sql STABLE
RETURN format('INSERT INTO event (id, created_at, deliver_at, trigger_name, source, traceparent, content)
    SELECT uuidv7(), clock_timestamp(), clock_timestamp(), %L, %L, %s,', capture_name, source,
    CASE WHEN trace_from_sql THEN '(SELECT commented_traceparent())' ELSE 'writer_traceparent()' END);

-- SQL for the pairs of an update's rows, as `o` and `n`, with these columns for each.
-- PostgreSQL adds both versions of a row to the transition tables in one step, so they pair by position.
-- A full join cannot become a nested loop, which a plan made for a few rows would otherwise be.
CREATE FUNCTION paired_rows_sql(columns text) RETURNS text LANGUAGE sql STABLE
RETURN format('(SELECT row_number() OVER (), %1$s FROM old_rows r) o
    FULL JOIN (SELECT row_number() OVER (), %1$s FROM new_rows r) n USING (row_number)
    WHERE (o.whole *= n.whole) IS NOT TRUE', columns);

-- The statement that captures a table which has gained a type with a cast to json.
-- `context` is SQL for the fields that come from the writer's settings.
CREATE FUNCTION careful_statement_sql(capture_name text, source text, op text, relation oid, context text,
    trace_from_sql boolean DEFAULT false)
RETURNS text LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
DECLARE
    storing text := storing_sql(capture_name, source, trace_from_sql);
    json_sql text := row_json_sql(relation, NULL, NULL);
BEGIN
    IF op <> 'update' THEN
        RETURN format('%s change_json(%L, c.stored, c.stored, %s) FROM (SELECT %s AS stored FROM %s r OFFSET 0) c',
            storing, op, context, json_sql, CASE op WHEN 'insert' THEN 'new_rows' ELSE 'old_rows' END);
    END IF;
    -- Where a cast has left out the part of a value that changed, the value goes as text.
    RETURN format($f$%1$s CASE WHEN o.stored = n.stored THEN change_json('update', o.as_text, n.as_text, %2$s)
        ELSE change_json('update', o.stored, n.stored, %2$s) END FROM %3$s$f$, storing, context,
        paired_rows_sql(format('coalesce(r.*) AS whole, %s AS stored, %s AS as_text', json_sql, row_json_sql(relation, NULL, NULL, NULL, false))));
END $$;

-- `is_pinned` says whether the function will have every setting that can change a value's text.
CREATE FUNCTION statement_handler(settings trigger_settings, op text, relation oid, is_pinned boolean) RETURNS text
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
DECLARE
    name text := quote_literal(settings.name);
    context text := concat('context_field()', CASE WHEN settings.hasura_user THEN ' || hasura_user_field()' END);
    -- Catching an error around a statement that writes would cost a subtransaction id, so only
    -- rows that cannot fail go to to_json() directly.
    json_sql text := format('CASE WHEN %s AND pg_column_size(%%1$s) < 262144 THEN to_json(%%1$s)::text ELSE bounded_json(%%1$s) END',
        CASE WHEN is_pinned THEN 'true' ELSE format('table_of_plain_types(%s) IS NOT NULL', name) END);
    parts jsonb := jsonb_build_object(
        'skip', concat(other_copies_sql(relation), skip_sql(settings)),
        'op', op,
        'context', context,
        'side', CASE op WHEN 'insert' THEN 'new' ELSE 'old' END,
        'storing', storing_sql(settings.name, settings.source, settings.trace_from_sql),
        -- With a variable such as TG_RELID, each session plans the statement six times and not once.
        'has_no_casts', CASE WHEN has_built_in_types(relation) THEN format('table_of_built_in_types(%s) IS NOT NULL', name)
            ELSE '(SELECT trusts_casts(TG_RELID) IS NULL)' END,
        'careful_statement', format('careful_statement_sql(%s, %L, %L, TG_RELID, %L, %L)', name, settings.source, op, context,
            settings.trace_from_sql),
        'paired_rows', paired_rows_sql('coalesce(r.*) AS whole'),
        'r', format(json_sql, 'r.*'), 'o', format(json_sql, 'o.*'), 'n', format(json_sql, 'n.*'),
        'o.whole', format(json_sql, 'o.whole'), 'n.whole', format(json_sql, 'n.whole'));
BEGIN
    -- The first INSERT stores nothing if its plan does not know the table to be free of casts.
    IF op <> 'update' THEN
        RETURN fill($template$
#variable_conflict use_variable
DECLARE
    stored bigint;
    did_wake boolean;
BEGIN
    @skip@
    @storing@ '{"op":"@op@","@side@":' || @r@ || @context@ || '}'
    FROM @side@_rows r WHERE @has_no_casts@;
    IF FOUND THEN
        did_wake := wake();
        RETURN NULL;
    ELSIF trusts_casts(TG_RELID) IS NOT NULL THEN
        EXECUTE @careful_statement@;
    ELSE
        @storing@ '{"op":"@op@","@side@":' || @r@ || @context@ || '}'
        FROM @side@_rows r;
    END IF;
    GET DIAGNOSTICS stored = ROW_COUNT;
    did_wake := stored > 0 AND wake();
    RETURN NULL;
END$template$, parts);
    END IF;

    -- One row needs no pairing, which would cost more than the rest.
    RETURN fill($template$
#variable_conflict use_variable
DECLARE
    updated bigint;
    did_wake boolean;
BEGIN
    @skip@
    PERFORM FROM new_rows LIMIT 2;
    GET DIAGNOSTICS updated = ROW_COUNT;
    IF updated = 0 THEN
        RETURN NULL;
    ELSIF updated = 1 THEN
        @storing@ '{"op":"update","old":' || @o@ || ',"new":' || @n@ || @context@ || '}'
        FROM old_rows o, new_rows n WHERE @has_no_casts@ AND record_image_ne(o.*, n.*);
        IF FOUND THEN
            did_wake := wake();
            RETURN NULL;
        ELSIF (SELECT record_image_eq(o.*, n.*) FROM old_rows o, new_rows n) THEN
            RETURN NULL;
        END IF;
    END IF;
    IF trusts_casts(TG_RELID) IS NOT NULL THEN
        EXECUTE @careful_statement@;
    ELSE
        @storing@ '{"op":"update","old":' || @o.whole@ || ',"new":' || @n.whole@ || (SELECT @context@ || '}')
        FROM @paired_rows@;
    END IF;
    did_wake := wake();
    RETURN NULL;
END$template$, parts);
END $$;
