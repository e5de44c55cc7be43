DECLARE
    callers_path text := current_setting('search_path');
    applied integer := 0;
    access jsonb := '{"grants": [], "objects": []}';
BEGIN
    PERFORM pg_advisory_xact_lock(1735421544, hashtext(@name@));
    IF to_regnamespace(@path@) IS NULL THEN
        EXECUTE 'CREATE SCHEMA ' || @path@;
    END IF;
    -- Functions take this as their own search_path.
    PERFORM set_config('search_path', @path@ || ', pg_temp', true);
    IF to_regprocedure(@path@ || '.access_levels()') IS NOT NULL THEN
        applied := (SELECT migration FROM version);
        access := access_levels();
    ELSIF EXISTS (SELECT FROM pg_depend WHERE refclassid = 'pg_namespace'::regclass
        AND refobjid = to_regnamespace(@path@) AND deptype = 'n')
    THEN
        RAISE EXCEPTION 'schema % holds other objects: give events.schema a schema of its own', @path@;
    END IF;

    IF applied < @number@ THEN
        EXECUTE @statements@;
        UPDATE version SET migration = @number@, oldest_release = @oldest_release@;
        PERFORM reset_access(access);
    END IF;
    PERFORM set_config('search_path', callers_path, true);
END
