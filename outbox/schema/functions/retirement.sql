-- Removing what a release no longer has. A call that is under way when an upgrade commits goes on with its old code,
-- so the upgrade only retires the columns, tables, views and functions that such code may name. It does that by
-- giving them the comment `retired`. They are dropped once every transaction from before the upgrade has ended.

-- Retires a function, and gives it a name of its own. It keeps its oid, by which a user's view knows it.
CREATE FUNCTION set_aside(old regprocedure) RETURNS name LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    new_name name := (SELECT proname || '_retired_' || oid FROM pg_proc WHERE oid = old);
BEGIN
    EXECUTE format('ALTER FUNCTION %s RENAME TO %I', old, new_name);
    EXECUTE format('COMMENT ON FUNCTION %s IS ''retired''', old);
    RETURN new_name;
END $$;

-- Retires a function that the release no longer has. If another of its name takes the same arguments, a call would
-- fit both. So the old one is set aside, and passes its calls on for as long as anything depends on it.
CREATE FUNCTION retire_function(old regprocedure) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT SET check_function_bodies = on AS $$
DECLARE
    was record;
    new_name name;
BEGIN
    EXECUTE format('COMMENT ON FUNCTION %s IS ''retired''', old);
    SELECT proname, proowner, proacl, (
        SELECT string_agg(format('%I => $%s', proargnames[n], n), ', ') FROM generate_series(1, pronargs) n) AS arguments
    INTO was FROM pg_proc p
    WHERE oid = old AND EXISTS (SELECT FROM pg_proc WHERE proname = p.proname AND pronamespace = p.pronamespace AND oid <> old);
    IF NOT FOUND THEN
        RETURN;
    END IF;

    PERFORM give_right('FUNCTION', oid::regprocedure::text, '', privilege_type, grantee, is_grantable)
    FROM pg_proc, aclexplode(was.proacl)
    WHERE proname = was.proname AND pronamespace = quote_ident(current_schema)::regnamespace AND grantee <> was.proowner;
    BEGIN
        new_name := set_aside(old);
        BEGIN
            EXECUTE format('CREATE OR REPLACE FUNCTION %I(%s) RETURNS %s LANGUAGE sql SET search_path FROM CURRENT AS %L',
                new_name, pg_get_function_arguments(old), pg_get_function_result(old),
                format('SELECT * FROM %I(%s)', was.proname, was.arguments));
        -- The other has a different result, so this one keeps its own code.
        EXCEPTION WHEN invalid_function_definition THEN
            NULL;
        END;
    -- No other takes these arguments, so old code must still find this one by its name.
    EXCEPTION WHEN undefined_function THEN
        NULL;
    END;
END $$;

-- The statements that drop what is retired, but for what another object needs, such as a user's view.
CREATE FUNCTION retired_drops() RETURNS SETOF text LANGUAGE sql STABLE SET search_path FROM CURRENT SET jit = off AS $$
    WITH retired AS MATERIALIZED (SELECT * FROM pg_description WHERE objoid >= 16384 AND description = 'retired')
    SELECT CASE WHEN r.objsubid = 0 THEN format('DROP %s %s', object.type, object.identity)
        ELSE format('ALTER TABLE %s DROP %I', objoid::regclass, (pg_identify_object_as_address(classoid, objoid, r.objsubid)).object_names[3]) END
    FROM retired r, pg_identify_object(classoid, objoid, r.objsubid) object
    WHERE object.schema = quote_ident(current_schema) AND NOT EXISTS (
        -- An object's own rule or constraint depends on it in a second way, and goes with it.
        SELECT FROM pg_depend WHERE refclassid = classoid AND refobjid = objoid AND r.objsubid IN (0, refobjsubid)
        GROUP BY classid, objid HAVING bool_and(deptype = 'n'))
$$;

CREATE FUNCTION drop_retired() RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    propagation text := set_citus('enable_ddl_propagation', 'off');
    statement text;
BEGIN
    -- One retired object can need another, which the next round then drops.
    LOOP
        FOR statement IN SELECT retired_drops() LOOP
            EXECUTE statement;
        END LOOP;
        EXIT WHEN NOT FOUND;
    END LOOP;
    PERFORM set_citus('enable_ddl_propagation', propagation);
END $$;

-- The other open transactions of this database. One that is idle counts too, although it has no snapshot: until it
-- takes a new lock, it does not notice that a function was replaced.
CREATE FUNCTION open_transactions() RETURNS text[] LANGUAGE sql SET search_path FROM CURRENT AS $$
    SELECT pg_stat_clear_snapshot();
    SELECT ARRAY(
        SELECT virtualxid FROM pg_locks JOIN pg_stat_activity USING (pid)
        WHERE virtualxid = virtualtransaction AND pid <> pg_backend_pid() AND datname = current_database() AND usesysid IS NOT NULL);
$$;

-- Drops what is retired, if the transactions `older` end within `patience` and the tables can be locked at once.
-- Otherwise it leaves that for another time, so it never fails an install or holds writers up for long.
CREATE FUNCTION drop_retired_after(older text[], patience interval) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT SET lock_timeout = '200ms' AS $$
DECLARE
    deadline timestamptz := clock_timestamp() + patience;
BEGIN
    -- The age is not positive if this very transaction is the upgrade.
    IF NOT EXISTS (SELECT FROM retired_drops()) OR EXISTS (SELECT FROM pg_description WHERE description = 'retired' AND age(xmin) <= 0) THEN
        RETURN;
    END IF;
    -- An earlier instance that has stopped claiming may still have outcomes to record.
    IF EXISTS (SELECT FROM instance WHERE release <> (SELECT release FROM version) AND seen_at > now() - interval '1 minute') THEN
        RETURN;
    END IF;
    WHILE older && open_transactions() LOOP
        IF clock_timestamp() >= deadline OR EXISTS (SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))) THEN
            RETURN;
        END IF;
        PERFORM pg_sleep(0.02);
    END LOOP;
    PERFORM drop_retired();
EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
    NULL;
END $$;
