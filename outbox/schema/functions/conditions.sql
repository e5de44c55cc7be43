-- Giving a `when` the meaning that it has in the application's own queries.
--
-- A handler has none of the application's schemas on its search_path, because whoever can create a function in one
-- could then have it run with our rights. But PostgreSQL would then find no `=` for citext, and silently compare
-- as text. So the install looks the extensions' operators up once, and writes them with their schema.

-- A condition as PostgreSQL reads it with these further schemas on the path, and written for our own path. `foreign_code`
-- is what it calls that no extension has installed. It runs nothing, and leaves nothing behind.
CREATE FUNCTION parse_condition(condition text, relation regclass, schemas text, OUT parsed text, OUT foreign_code oid[])
LANGUAGE plpgsql SET search_path FROM CURRENT SET TimeZone = 'UTC' SET DateStyle = 'ISO' SET IntervalStyle = 'iso_8601'
SET extra_float_digits = 1 SET standard_conforming_strings = on AS $$
DECLARE
    own_path text := current_setting('search_path');
    probe text := format('%I.parsed_condition', current_schema);
    definition text := format(E'CREATE FUNCTION %1$s(old %2$s, new %2$s) RETURNS boolean RETURN (%3$s\n)', probe, relation, condition);
BEGIN
    PERFORM set_citus('enable_ddl_propagation', 'off'), set_config('search_path', concat_ws(', ', 'pg_catalog', schemas, 'pg_temp'), true);
    EXECUTE definition;
    PERFORM pg_catalog.set_config('search_path', own_path, true);
    parsed := substr(pg_get_function_sqlbody(probe::regproc), length('RETURN ') + 1);
    foreign_code := ARRAY(
        SELECT refobjid FROM pg_depend used
        WHERE classid = 'pg_proc'::regclass AND objid = probe::regproc AND refclassid IN ('pg_proc'::regclass, 'pg_operator'::regclass)
            AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = used.refclassid AND objid = used.refobjid AND deptype = 'e'));
    -- The error undoes the function and the settings, and the results outlive it.
    RAISE 'undo';
EXCEPTION WHEN OTHERS THEN
    RETURN;
END $$;

-- The operations of a trigger, each with its condition. One that means the same on any path stays as it was written.
CREATE FUNCTION resolve_conditions(operations jsonb, relation oid) RETURNS jsonb LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    schemas text := (SELECT string_agg(DISTINCT extnamespace::regnamespace::text, ', ') FROM pg_extension);
    op text;
    condition text;
    plain record;
    extended record;
BEGIN
    IF has_built_in_types(relation) THEN
        RETURN operations;
    END IF;
    FOR op, condition IN SELECT * FROM jsonb_each_text(jsonb_strip_nulls(operations)) LOOP
        plain := parse_condition(condition, relation, NULL);
        extended := parse_condition(condition, relation, schemas);
        IF extended.parsed <> plain.parsed AND extended.foreign_code <@ plain.foreign_code THEN
            operations := operations || jsonb_build_object(op, extended.parsed);
        END IF;
    END LOOP;
    RETURN operations;
END $$;
