-- Checks of a captured table that a writer makes once, and not for each row.
--
-- These functions are marked IMMUTABLE, although they read the catalog. So PostgreSQL calls them while
-- it plans, and keeps the answer in the plan. Each returns the table if the check passes, and NULL if
-- not. PostgreSQL makes a plan again after any change to a table whose oid or transition table the plan
-- holds. NULL only ever chooses the slower and safer way, so it does no harm if that answer is kept.

-- A trigger's table, unless the writer's snapshot may be too old to show the table's columns.
CREATE FUNCTION settled_table(capture_name text) RETURNS regclass LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
DECLARE
    target oid := table_of(capture_name);
BEGIN
    PERFORM FROM pg_class WHERE oid = target AND NOT is_before_snapshot(xmax)
    UNION ALL SELECT FROM pg_attribute WHERE attrelid = target AND NOT is_before_snapshot(xmax);
    RETURN CASE WHEN NOT FOUND THEN target END;
END $$;

-- Whether TimeZone is the only setting that can change how to_json() writes this relation's rows.
CREATE FUNCTION has_plain_types(relation oid) RETURNS boolean LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM FROM pg_attribute, LATERAL (
        SELECT CASE WHEN typtype = 'b' AND typcategory = 'A' THEN typelem ELSE oid END FROM pg_type WHERE oid = atttypid OFFSET 0) t (type)
    WHERE attrelid = relation AND attnum > 0 AND NOT EXISTS (SELECT FROM pg_enum WHERE enumtypid = type) AND type <> ALL (
        '{bool,int2,int4,int8,numeric,text,varchar,bpchar,uuid,json,jsonb,date,time,timestamp,timestamptz,inet}'::regtype[]);
    RETURN NOT FOUND;
END $$;

CREATE FUNCTION table_of_plain_types(capture_name text) RETURNS regclass LANGUAGE plpgsql IMMUTABLE SET search_path FROM CURRENT AS $$
DECLARE
    target regclass := settled_table(capture_name);
BEGIN
    RETURN CASE WHEN has_plain_types(target) THEN target END;
END $$;

-- to_json() runs a cast only for a user's type. Making a cast does not change the table, so a table
-- with such a type is checked for casts at every write.
CREATE FUNCTION has_built_in_types(relation oid) RETURNS boolean LANGUAGE sql STABLE
RETURN NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = relation AND atttypid >= 16384);

CREATE FUNCTION table_of_built_in_types(capture_name text) RETURNS regclass LANGUAGE plpgsql IMMUTABLE SET search_path FROM CURRENT AS $$
DECLARE
    target regclass := settled_table(capture_name);
BEGIN
    RETURN CASE WHEN has_built_in_types(target) THEN target END;
END $$;

-- The check that the settings still mean the columns that a trigger's function was written for. An
-- excluded domain fails it, because setting one to NULL would run its constraints with our rights.
CREATE FUNCTION table_that_fits(written jsonb, expected jsonb) RETURNS regclass LANGUAGE plpgsql IMMUTABLE SET search_path FROM CURRENT AS $$
DECLARE
    settings trigger_settings := jsonb_populate_record(NULL::trigger_settings, written);
    target regclass := settled_table(settings.name);
    fitted trigger_settings := fitted(settings, target);
BEGIN
    PERFORM FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
    WHERE attrelid = target AND attname = ANY (fitted.exclude) AND typtype = 'd';
    RETURN CASE WHEN NOT FOUND AND jsonb_strip_nulls(to_jsonb(fitted) - 'debounce') = expected
        AND (settings.debounce IS NULL OR may_merge(settings, fitted, target)) THEN target END;
END $$;
