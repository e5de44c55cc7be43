-- Notes every outcome whose attempt began before its event's latest claim, or that has had no claim.
CREATE TABLE claimed (id uuid, token bigint, at timestamptz, PRIMARY KEY (id, token));
CREATE TABLE stale_outcome (id uuid);
CREATE FUNCTION note_claim() RETURNS trigger LANGUAGE plpgsql SET search_path = public AS $$
BEGIN
    INSERT INTO claimed SELECT unnest(new.ids), new.token, now() ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;
CREATE TRIGGER audit AFTER INSERT ON graphpg_events.lease FOR EACH ROW EXECUTE FUNCTION note_claim();
CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql SET search_path = public AS $$
BEGIN
    IF new.attempted_at IS NOT NULL AND new.attempted_at IS DISTINCT FROM old.attempted_at
        AND (new.attempted_at >= (SELECT max(at) FROM claimed WHERE id = new.id)) IS NOT TRUE
    THEN
        INSERT INTO stale_outcome VALUES (new.id);
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER audit AFTER UPDATE ON graphpg_events.event FOR EACH ROW EXECUTE FUNCTION audit();
