-- Refusing an UPDATE that gives an event an unknown status. A trigger does this in place of a CHECK constraint, which
-- PostgreSQL would prepare anew for each INSERT of each writer.

CREATE FUNCTION refuse_status() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    RAISE check_violation USING MESSAGE = format('status %L is unknown: use pending, delivered or dead', left(new.status, 80));
END $$;

-- This leaves a trigger that is there, because creating one waits for every writer.
CREATE FUNCTION install_status_check() RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgfoid = 'refuse_status'::regproc) THEN
        CREATE TRIGGER status_check AFTER UPDATE OF status ON event FOR EACH ROW
        WHEN (new.status <> ALL ('{pending,delivered,dead}')) EXECUTE FUNCTION refuse_status();
    END IF;
END $$;
