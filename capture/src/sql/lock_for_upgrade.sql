-- The upgrade from release 0.1.0 locks `event` and the tables named below, and then every captured
-- table. Writers and instances take those locks in any order. So this takes them all first, and lets go
-- of all before one of them could be in a deadlock.
DECLARE
    callers_timeout text := current_setting('lock_timeout');
    give_up_at timestamptz := clock_timestamp() + nullif(callers_timeout::interval, '0');
    patience interval := '200ms';
    deadline timestamptz;
    needed regclass;
BEGIN
    IF to_regclass(@path@ || '.event') IS NULL OR to_regclass(@path@ || '.intake') IS NOT NULL THEN
        RETURN;
    END IF;
    LOOP
        BEGIN
            deadline := clock_timestamp() + patience;
            FOR needed IN
                SELECT c.oid FROM pg_class c
                WHERE c.oid IN (
                        SELECT tgrelid FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid WHERE pronamespace = to_regnamespace(@path@)
                        UNION ALL SELECT to_regclass(@path@ || '.' || name) FROM unnest(ARRAY['capture', 'instance', 'schedule_state', 'version']) name)
                    AND relkind IN ('r', 'p') AND has_table_privilege(c.oid, 'UPDATE, DELETE, TRUNCATE')
                ORDER BY relnamespace = to_regnamespace(@path@), relname = 'event', relispartition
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
