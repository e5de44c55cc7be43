-- Writing the function of a trigger that goes row by row.

-- Replaces each @name@ in a template. What it puts in is not searched again, so it may be users' text.
CREATE FUNCTION fill(template text, parts jsonb) RETURNS text LANGUAGE sql IMMUTABLE
RETURN (
    SELECT string_agg(CASE WHEN position % 2 = 0 THEN parts ->> piece ELSE piece END, '' ORDER BY position)
    FROM string_to_table(template, '@') WITH ORDINALITY p (piece, position));

-- The statement that ends a trigger's function if the writer has asked to skip capture, and may.
CREATE FUNCTION skip_sql(settings trigger_settings) RETURNS text LANGUAGE sql IMMUTABLE
RETURN CASE WHEN (settings).skippable THEN
    $$IF lower(current_setting('graphpg_events.skip', true)) IN ('on', 'true', 'yes', '1') THEN RETURN NULL; END IF;$$ END;

-- SQL for the JSON of the columns that are stored of `old` or `new`. It is right only where casts are safe.
CREATE FUNCTION quick_json_sql(fitted trigger_settings, labels text[], row_name text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
BEGIN
    IF fitted.exclude IS NOT NULL THEN
        RETURN format('to_json(blanked_%s)', row_name);
    ELSIF fitted.include IS NULL THEN
        RETURN format('to_json(%s)', row_name);
    END IF;
    RETURN (
        SELECT format($f$'{' || array_to_string(ARRAY[%s]::text[], ',') || '}'$f$,
            string_agg(format($f$%L || coalesce(to_json(%s.%I), 'null')::text$f$, to_json(label)::text || ':', row_name, name), ', '))
        FROM unnest(fitted.include, labels) c (name, label) WHERE name IS NOT NULL);
END $$;

-- Statements that copy `old` or `new` with its excluded columns set to NULL. That keeps the columns
-- which are added later, and never fetches the large ones. Where an operation lacks the row, the
-- other stands in, because an expression cannot be planned on a record that has no type.
CREATE FUNCTION blanking_sql(fitted trigger_settings, row_name text) RETURNS text LANGUAGE sql STABLE
RETURN (
    SELECT format('blanked_%1$s := coalesce(%1$s, %2$s); %3$s', row_name, CASE row_name WHEN 'old' THEN 'new' ELSE 'old' END,
        string_agg(format('blanked_%s.%I := NULL;', row_name, name), ' '))
    FROM unnest((fitted).exclude) name HAVING (fitted).exclude IS NOT NULL);

-- The statements that read a change's rows, or return if the change is not wanted. The operations share them,
-- but for their conditions, of which one can be broken while the others still work.
CREATE FUNCTION row_reading_sql(settings trigger_settings, fitted trigger_settings) RETURNS text
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
DECLARE
    has_old boolean := handled_operations(settings) && '{update,delete}';
    has_new boolean := handled_operations(settings) && '{insert,update}';
    of_either_row CONSTANT text := $f$%s := CASE WHEN TG_OP = 'DELETE' THEN %s ELSE %s END;$f$;
    is_unchanged text;
BEGIN
    IF settings.operations ? 'update' THEN
        is_unchanged := unchanged_sql(fitted.columns) || ' OR ' || CASE
            WHEN fitted.include IS NOT NULL THEN unchanged_sql(fitted.include)
            WHEN fitted.exclude IS NOT NULL THEN 'blanked_old *= blanked_new'
            ELSE 'old *= new' END;
    ELSIF settings.tenant_column IS NOT NULL THEN
        -- Updates are only handled to notice a change of tenant.
        is_unchanged := 'true';
    END IF;
    RETURN concat_ws(E'\n            ',
        CASE WHEN fitted.tenant_column IS NOT NULL THEN
            format($f$EXIT quick_way WHEN TG_OP = 'UPDATE' AND %s <> %s;$f$, tenant_sql(fitted, 'old'), tenant_sql(fitted, 'new')) END,
        CASE WHEN has_old THEN blanking_sql(fitted, 'old') END,
        CASE WHEN has_new THEN blanking_sql(fitted, 'new') END,
        $f$IF TG_OP = 'UPDATE' AND ($f$ || is_unchanged || ') THEN RETURN new; END IF;',
        (SELECT string_agg(format(E'IF TG_OP = %L THEN IF (%s\n            ) IS NOT TRUE THEN RETURN new; END IF; END IF;', upper(key), value), ' ')
            FROM jsonb_each_text(settings.operations) WHERE value IS NOT NULL),
        CASE WHEN has_old THEN
            format($f$the_old := CASE WHEN TG_OP <> 'INSERT' THEN %s END;$f$, quick_json_sql(fitted, labels(settings, fitted), 'old')) END,
        CASE WHEN has_new THEN
            format($f$the_new := CASE WHEN TG_OP <> 'DELETE' THEN %s END;$f$, quick_json_sql(fitted, labels(settings, fitted), 'new')) END,
        CASE WHEN fitted.ordered_by IS NOT NULL THEN format(of_either_row, 'the_key', key_sql(fitted, 'old'), key_sql(fitted, 'new')) END,
        -- An update that changes the key is of another row than the changes before it. Blanked columns must be the same in both halves of a merge.
        CASE WHEN settings.debounce IS NOT NULL THEN
            format($f$the_merge_key := CASE WHEN TG_OP <> 'UPDATE' OR the_key = %s THEN '%s'::bigint END;$f$,
                key_sql(fitted, 'old'), key_hash(settings.source, concat(fitted.exclude))) END,
        CASE WHEN fitted.tenant_column IS NOT NULL THEN
            format(of_either_row, 'the_tenant', tenant_sql(fitted, 'old'), tenant_sql(fitted, 'new')) END);
END $$;

CREATE FUNCTION row_handler(settings trigger_settings, fitted trigger_settings, relation oid) RETURNS text
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
DECLARE
    fits text;
    more_arguments text := concat(', make_interval(secs => ' || date_part('epoch', settings.debounce) || '), the_merge_key',
        CASE WHEN settings.trace_from_sql THEN ', traceparent => commented_traceparent()' END);
    storing text;
BEGIN
    IF NOT names_columns(settings) THEN
        fits := 'true';
    ELSIF settings.tenant_column IS NOT NULL AND fitted.tenant_column IS NULL THEN
        fits := 'false';
    ELSE
        -- TG_RELID keeps PostgreSQL from folding the table's oid out of the plan. See planned_checks.sql.
        fits := format('num_nulls(table_that_fits(%L, %L), TG_RELID) = 0',
            jsonb_strip_nulls(to_jsonb(settings) - 'operations'), jsonb_strip_nulls(to_jsonb(fitted) - 'operations' - 'debounce'));
    END IF;
    IF settings.event_type IS NULL THEN
        storing := format('did_wake := store_change(%L, %L, lower(TG_OP), the_key, the_old, the_new, %L%s%s);',
            settings.name, settings.source, coalesce(',"without":' || to_json(fitted.exclude), ''),
            CASE WHEN settings.hasura_user THEN ' || hasura_user_field()' END, more_arguments);
    ELSE
        storing := format($f$PERFORM send_change(%L, %L, the_tenant, %L, lower(TG_OP), the_key, change_json(lower(TG_OP), the_old, the_new, '')%s);$f$,
            settings.name, settings.source, settings.event_type, more_arguments);
    END IF;

    -- Nothing is written inside the inner block, so catching its errors costs no subtransaction id.
    -- A session keeps a plan of each expression for each partition, so the handler has few. PostgreSQL
    -- ignores what it returns, and `RETURN new` needs no plan, unlike `RETURN NULL`.
    RETURN fill($template$
#variable_conflict use_column
DECLARE
    casts_trusted boolean;
    @blanked@
    the_old text; the_new text; the_key text; the_tenant text; the_merge_key bigint;
    did_wake boolean;
BEGIN
    @skip@
    <<quick_way>>
    BEGIN
        BEGIN
            casts_trusted := CASE WHEN num_nulls(table_of_built_in_types(@name@), TG_RELID) > 0 THEN trusts_casts(TG_RELID) END;
            EXIT quick_way WHEN casts_trusted IS FALSE OR NOT (@fits@);
            @reading@
            EXIT quick_way WHEN NOT is_storable(the_old, the_new, casts_trusted);
        EXCEPTION WHEN OTHERS OR assert_failure THEN
            EXIT quick_way;
        END;
        @storing@
        RETURN new;
    END;
    PERFORM capture_carefully(@written@, lower(TG_OP), TG_RELID, old, new);
    RETURN new;
END$template$, jsonb_build_object('skip', concat(other_copies_sql(relation), skip_sql(settings)), 'name', quote_literal(settings.name), 'fits', fits,
        'blanked', CASE WHEN fitted.exclude IS NOT NULL THEN 'blanked_old record; blanked_new record;' END,
        'reading', row_reading_sql(settings, fitted), 'storing', storing, 'written', quote_literal(jsonb_strip_nulls(to_jsonb(settings)) || jsonb_build_object('operations', settings.operations))));
END $$;
