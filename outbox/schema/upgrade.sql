-- The body of the one statement that installs or upgrades the schema. It changes nothing where the
-- schema is current, or where a newer release has installed it. `Schema::script` fills it in.
DECLARE
    callers_path text := current_setting('search_path');
    callers_role text := current_setting('role');
    has_citus boolean := to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL;
    callers_propagation text := current_setting('citus.enable_ddl_propagation', true);
    owner name;
    applied integer := 0;
    installed_release text := '0.0.0';
    objects_before jsonb;
    wanted record;
    rows_before tid[];
    defined regprocedure;
    checksums text[] := '{}';
    names name[] := '{}';
    is_changed boolean := false;
BEGIN
    PERFORM pg_advisory_xact_lock(1735421544, hashtext(@name@));
    -- Each node of Citus has an outbox of its own.
    PERFORM set_config('citus.enable_ddl_propagation', 'off', true) WHERE has_citus;
    IF to_regnamespace(@path@) IS NULL THEN
        EXECUTE 'CREATE SCHEMA ' || @path@;
    END IF;
    -- Functions take this as their own search_path.
    PERFORM set_config('search_path', @path@ || ', pg_temp', true);
    owner := (SELECT pg_get_userbyid(proowner) FROM pg_proc WHERE oid = to_regprocedure(@path@ || '.access_levels()'));
    IF owner IS NOT NULL THEN
        -- A dump without data leaves no row, and a dump of only data adds one. The defaults of the
        -- columns then say what is installed. Release 0.1.0 set none.
        is_changed := (SELECT count(*) FROM version) <> 1;
        IF is_changed THEN
            DELETE FROM version;
            IF EXISTS (SELECT FROM pg_attrdef WHERE adrelid = 'version'::regclass) THEN
                INSERT INTO version (notify) VALUES ('off');
            ELSE
                INSERT INTO version VALUES (1, '0.1.0', 'off');
            END IF;
        END IF;
        -- The table had no column `release` before migration 2.
        SELECT migration, coalesce(to_jsonb(version) ->> 'release', '0.1.0') INTO applied, installed_release FROM version;
        objects_before := (@objects@);
    ELSIF EXISTS (SELECT FROM pg_depend WHERE refclassid = 'pg_namespace'::regclass
        AND refobjid = to_regnamespace(@path@) AND deptype = 'n'
        -- Citus gives a new worker the triggers' handlers before it has the rest.
        AND NOT (has_citus AND classid = 'pg_proc'::regclass AND objid IN (SELECT oid FROM pg_proc WHERE prorettype = 'trigger'::regtype)))
    THEN
        RAISE EXCEPTION 'schema % holds other objects: give events.schema a schema of its own', @path@;
    END IF;
    IF applied > @latest_migration@
        OR string_to_array(split_part(installed_release, '-', 1), '.')::integer[] > @release_numbers@
    THEN
        PERFORM set_config('search_path', callers_path, true);
        PERFORM set_config('citus.enable_ddl_propagation', callers_propagation, true) WHERE has_citus;
        RETURN;
    END IF;
    -- What the upgrade makes must belong to the role that owns the rest, also if a superuser applies it.
    IF owner <> current_user THEN
        PERFORM set_config('role', owner, true);
    END IF;

    is_changed := is_changed OR applied < @latest_migration@;
    FOR wanted IN SELECT * FROM (VALUES @migrations@) m (number, oldest_release, statements) WHERE number > applied LOOP
        EXECUTE wanted.statements;
        UPDATE version SET migration = wanted.number, oldest_release = wanted.oldest_release;
        EXECUTE format('ALTER TABLE version ALTER migration SET DEFAULT %s, ALTER oldest_release SET DEFAULT %L',
            wanted.number, wanted.oldest_release);
    END LOOP;

    -- Each function's comment holds the checksum of its definition.
    FOR wanted IN SELECT * FROM (VALUES @functions@) f (name, checksum, statement) LOOP
        names := names || wanted.name::name;
        checksums := checksums || wanted.checksum;
        CONTINUE WHEN EXISTS (SELECT FROM pg_proc WHERE proname = wanted.name::name
            AND pronamespace = to_regnamespace(@path@) AND obj_description(oid, 'pg_proc') = wanted.checksum);
        is_changed := true;
        rows_before := ARRAY(SELECT ctid FROM pg_proc WHERE proname = wanted.name::name);
        BEGIN
            EXECUTE wanted.statement;
        -- PostgreSQL cannot replace a function whose result or parameter names change.
        EXCEPTION WHEN invalid_function_definition THEN
            PERFORM set_aside(oid) FROM pg_proc WHERE proname = wanted.name::name
                AND pronamespace = to_regnamespace(@path@) AND concat(obj_description(oid, 'pg_proc')) <> ALL (checksums);
            EXECUTE wanted.statement;
        END;
        -- A name can have several functions, and the one just defined has the row that is new.
        defined := (SELECT oid FROM pg_proc WHERE proname = wanted.name::name
            AND pronamespace = to_regnamespace(@path@) AND ctid <> ALL (rows_before));
        EXECUTE format('COMMENT ON FUNCTION %s IS %L', defined, wanted.checksum);
    END LOOP;
    -- This retires the functions that the release no longer has, and the old signatures of the others.
    FOR defined IN
        SELECT oid FROM pg_proc, concat(obj_description(oid, 'pg_proc')) checksum
        WHERE pronamespace = to_regnamespace(@path@) AND checksum <> ALL (checksums) AND checksum <> 'retired'
            AND (proname = ANY (names) OR starts_with(checksum, @checksum_prefix@))
    LOOP
        is_changed := true;
        PERFORM retire_function(defined);
    END LOOP;
    -- No old code can be running on a new install.
    PERFORM drop_retired() WHERE applied = 0;

    IF is_changed THEN
        PERFORM install_own_triggers(), install_wake((SELECT notify FROM version));
        PERFORM carry_rights_over(objects_before, (@objects@));
    END IF;
    PERFORM close_loose_rights();
    UPDATE version SET release = @release@ WHERE release <> @release@;
    IF FOUND THEN
        EXECUTE format('ALTER TABLE version ALTER release SET DEFAULT %L', @release@);
    END IF;

    FOR wanted IN SELECT * FROM unnest(@index_names@, @index_statements@) i (name, statement) LOOP
        CONTINUE WHEN (SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass(wanted.name));
        EXECUTE format('DROP INDEX IF EXISTS %I', wanted.name);
        EXECUTE wanted.statement;
    END LOOP;
    FOR wanted IN SELECT name FROM unnest(@replaced_indexes@) name WHERE to_regclass(name) IS NOT NULL LOOP
        EXECUTE format('DROP INDEX %I', wanted.name);
    END LOOP;
    PERFORM set_config('role', callers_role, true), set_config('search_path', callers_path, true);
    PERFORM set_config('citus.enable_ddl_propagation', callers_propagation, true) WHERE has_citus;
END
