-- The migrations lock some of our tables. Writers and instances take those locks in any order. So this takes them
-- all first, and lets go of all before one of them could be in a deadlock. A writer that waits for `event` holds
-- its own table, which a trigger's install may need next. So before one, the captured tables are locked with `event`.
DECLARE
    callers_timeout text := current_setting('lock_timeout');
    give_up_at timestamptz := clock_timestamp() + nullif(callers_timeout::interval, '0');
    -- A caller with a short timeout gets one try of that length.
    patience interval := CASE WHEN callers_timeout::interval BETWEEN '1ms' AND '800ms' THEN callers_timeout ELSE '200ms' END;
    deadline timestamptz;
    applied integer;
    names text[];
    needed regclass;
BEGIN
    IF to_regclass(@path@ || '.version') IS NULL THEN
        RETURN;
    END IF;
    EXECUTE format('SELECT max(migration) FROM %s.version', @path@) INTO applied;
    names := ARRAY(
        SELECT name FROM (
            SELECT DISTINCT ON (name) * FROM (VALUES @locks@) m (number, tables), unnest(tables) WITH ORDINALITY t (name, position)
            WHERE number > applied ORDER BY name, number) listed
        ORDER BY number DESC, position);
    IF names = '{}' THEN
        RETURN;
    END IF;
    LOOP
        BEGIN
            deadline := clock_timestamp() + patience;
            FOR needed IN
                SELECT c.oid FROM pg_class c
                WHERE CASE WHEN relnamespace = to_regnamespace(@path@) THEN relname::text = ANY (names || ARRAY['version'])
                    ELSE @installs_triggers@ AND 'event' = ANY (names) AND c.oid IN (
                        SELECT tgrelid FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid WHERE pronamespace = to_regnamespace(@path@)) END
                    AND relkind IN ('r', 'p') AND has_table_privilege(c.oid, 'UPDATE, DELETE, TRUNCATE')
                ORDER BY relnamespace = to_regnamespace(@path@), array_position(names, relname::text) NULLS FIRST, relispartition
            LOOP
                PERFORM set_config('lock_timeout', greatest(1, ceil(1000 * date_part('epoch', deadline - clock_timestamp())))::text, true);
                EXECUTE format('LOCK ONLY %s', needed);
            END LOOP;
            EXIT;
        EXCEPTION WHEN lock_not_available THEN
            IF clock_timestamp() > give_up_at THEN
                RAISE;
            END IF;
            patience := least(patience + '100ms', '800ms');
            PERFORM pg_sleep(1);
        END;
    END LOOP;
    PERFORM set_config('lock_timeout', callers_timeout, true);
END
