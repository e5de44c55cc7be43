-- Notes every outcome that is recorded with no claim, or whose attempt began before the current one.
CREATE TABLE latest_claim (id uuid PRIMARY KEY, at timestamptz);
CREATE TABLE stale_outcome (id uuid);
CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql SET search_path = public AS $$
BEGIN
    IF new.lease_token IS NOT NULL AND new.lease_token IS DISTINCT FROM old.lease_token THEN
        INSERT INTO latest_claim VALUES (new.id, now()) ON CONFLICT (id) DO UPDATE SET at = now();
    ELSIF new.attempted_at IS NOT NULL AND new.attempted_at IS DISTINCT FROM old.attempted_at
        AND (old.lease_token IS NULL OR new.attempted_at < (SELECT at FROM latest_claim WHERE id = new.id))
    THEN
        INSERT INTO stale_outcome VALUES (new.id);
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER audit AFTER UPDATE ON graphpg_events.event FOR EACH ROW EXECUTE FUNCTION audit();
