-- How writers tell a sleeping engine of new events. They call wake(), which this function defines.
-- The Listener has the other half of the protocol.

-- Defines wake() to suit `delivery.notify`. With `auto`, a writer notifies only when the engine holds
-- the lock, which it does while it sleeps: NOTIFY makes PostgreSQL commit one transaction at a time. Two writers
-- that notify at once may be slowing each other, and the second tells the engine so.
CREATE FUNCTION install_wake(mode text) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    propagation text := set_citus('enable_ddl_propagation', 'off');
BEGIN
    EXECUTE 'CREATE OR REPLACE FUNCTION wake() RETURNS boolean LANGUAGE sql VOLATILE RETURN ' || CASE mode
        WHEN 'auto' THEN format($f$pg_try_advisory_xact_lock_shared(1735421545, hashtext(%1$L))
            OR pg_notify(%1$L, CASE WHEN pg_try_advisory_xact_lock(1735421547, hashtext(%1$L)) THEN '' ELSE 'busy' END) IS NULL$f$, current_schema)
        WHEN 'always' THEN format($f$pg_notify(%L, '') IS NULL$f$, current_schema)
        ELSE 'false' END;
    UPDATE version SET notify = mode;
    PERFORM set_citus('enable_ddl_propagation', propagation);
END $$;
