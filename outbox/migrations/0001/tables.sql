-- Every table has a primary key or a replica identity: a publication FOR ALL TABLES would otherwise
-- make PostgreSQL refuse its updates and deletes.

-- One row.
CREATE TABLE version (
    migration integer NOT NULL,
    -- The oldest release that can run on the schema.
    oldest_release text NOT NULL,
    -- The `delivery.notify` that wake() was made for.
    notify text NOT NULL
);
ALTER TABLE version REPLICA IDENTITY FULL;
INSERT INTO version VALUES (0, '0.0.0', 'off');

-- The outbox. A pending event is either `ready` (due, found by destination) or waiting (a retry, a
-- future event or a replay, found by time and promoted by survey()).
--
-- Writers pay for every index, constraint and trigger here, so there are no foreign keys. No index
-- names a lease column and half of each page is left free, which makes a claim a HOT update.
CREATE TABLE event (
    id uuid PRIMARY KEY,
    created_at timestamptz NOT NULL,
    deliver_at timestamptz NOT NULL,
    -- When the last outcome was recorded. Retention counts from here.
    settled_at timestamptz NOT NULL DEFAULT now(),
    scheduled_for timestamptz,
    lease_token bigint,
    lease_until timestamptz,
    -- deliver_at as the claim saw it. A replay changes deliver_at, and so voids the lease.
    lease_due timestamptz,
    -- The last attempt. Those before it are in earlier_attempt.
    attempted_at timestamptz,
    duration_ms integer,
    status_code integer,
    attempts integer NOT NULL DEFAULT 0,
    ready boolean NOT NULL DEFAULT false,
    from_cron boolean NOT NULL DEFAULT false,
    -- Set from the first claim until the event ends, since a lower order_seq can commit late.
    holds_key boolean NOT NULL DEFAULT false,
    status text COLLATE "C" NOT NULL DEFAULT 'pending' CHECK (status IN ('pending', 'delivered', 'dead')),
    last_error text,
    response text,
    order_key bigint,
    order_seq bigint,
    trigger_name text COLLATE "C" NOT NULL,
    endpoint_id text COLLATE "C",
    message_id text COLLATE "C",
    -- Lets a claim count bytes without reading the message.
    message_size integer,
    -- For a message made from a row: the trigger whose settings shape it.
    shaped_by text COLLATE "C",
    -- For a row change: the captured table.
    source text,
    -- JSON: a row change, or a one-off event's payload. Last, so that updates keep it out of the WAL.
    content text
) WITH (
    fillfactor = 50,
    autovacuum_vacuum_scale_factor = 0.02,
    autovacuum_vacuum_threshold = 10000,
    -- Truncating takes a lock that writers would queue behind.
    vacuum_truncate = false
);

CREATE INDEX event_ready ON event (coalesce(endpoint_id, trigger_name), deliver_at, id)
    WHERE status = 'pending' AND ready AND order_key IS NULL;
CREATE INDEX event_ordered ON event (coalesce(endpoint_id, trigger_name), order_key, holds_key DESC, order_seq)
    WHERE status = 'pending' AND order_key IS NOT NULL;
CREATE INDEX event_waiting ON event (deliver_at) WHERE status = 'pending' AND NOT ready;
CREATE INDEX event_ended ON event (status, trigger_name, settled_at) WHERE status <> 'pending';
CREATE INDEX event_of_endpoint ON event (endpoint_id, status, id) WHERE endpoint_id IS NOT NULL;
CREATE INDEX event_of_message ON event (message_id) WHERE message_id IS NOT NULL;
CREATE UNIQUE INDEX event_slot ON event (trigger_name, scheduled_for) WHERE from_cron;

CREATE SEQUENCE order_seq;

CREATE TABLE earlier_attempt (
    event_id uuid NOT NULL,
    attempted_at timestamptz NOT NULL,
    status_code integer,
    duration_ms integer,
    error text,
    response text
);
ALTER TABLE earlier_attempt REPLICA IDENTITY FULL;
CREATE INDEX earlier_attempt_of_event ON earlier_attempt (event_id);

CREATE VIEW attempt AS
    SELECT event_id, attempted_at, status_code, duration_ms, error, response FROM earlier_attempt
    UNION ALL
    SELECT id, attempted_at, status_code, duration_ms, last_error, response FROM event WHERE attempted_at IS NOT NULL;

CREATE TABLE endpoint (
    id text COLLATE "C" PRIMARY KEY,
    tenant_id text COLLATE "C" NOT NULL,
    url text NOT NULL,
    event_types text[],
    secret text NOT NULL,
    description text,
    headers jsonb NOT NULL,
    metadata jsonb NOT NULL,
    enabled boolean NOT NULL DEFAULT true,
    disabled_reason text,
    failing_since timestamptz,
    rate_limit double precision,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- When the URL or `enabled` last changed. Attempts from before say nothing about its health.
    changed_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- [{"secret": s, "until": t}]: rotated out, and signing until then.
    retired_secrets jsonb NOT NULL DEFAULT '[]',
    CHECK (enabled = (disabled_reason IS NULL))
);
CREATE INDEX endpoint_of_tenant ON endpoint (tenant_id);

CREATE TABLE message (
    id text COLLATE "C" PRIMARY KEY,
    tenant_id text COLLATE "C" NOT NULL,
    event_type text NOT NULL,
    payload jsonb NOT NULL,
    idempotency_key text COLLATE "C",
    created_at timestamptz NOT NULL,
    size integer NOT NULL,
    -- Endpoints that matched but were disabled, until recover_endpoint() queues it for them.
    missed_by text[],
    -- Past retention, but an event refers to it. Keeps the sweep from looking at it again and again.
    spared boolean NOT NULL DEFAULT false,
    -- For a message made from a row, as in event.
    order_key bigint,
    order_seq bigint,
    shaped_by text COLLATE "C",
    source text,
    content text
);
CREATE UNIQUE INDEX message_key ON message (tenant_id, idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX message_of_tenant ON message (tenant_id, created_at);
CREATE INDEX message_age ON message (created_at) WHERE NOT spared;

-- With the default, pglz, compressing is most of what a wide row costs its writer.
DO $$
BEGIN
    ALTER TABLE event ALTER content SET COMPRESSION lz4;
    ALTER TABLE message ALTER content SET COMPRESSION lz4, ALTER payload SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
    NULL;
END $$;

CREATE TABLE schedule_state (
    name text COLLATE "C" PRIMARY KEY,
    last_slot timestamptz NOT NULL
);

CREATE TABLE paused (
    name text COLLATE "C" PRIMARY KEY,
    since timestamptz NOT NULL DEFAULT now()
);

-- One token bucket per destination with a rate limit, shared by all instances.
CREATE TABLE bucket (
    destination text COLLATE "C" PRIMARY KEY,
    tokens double precision NOT NULL,
    filled_at timestamptz NOT NULL
) WITH (fillfactor = 20);

-- The installed triggers.
CREATE TABLE capture (
    name text COLLATE "C" PRIMARY KEY,
    fingerprint text NOT NULL,
    source text NOT NULL,
    -- The PostgreSQL triggers that it consists of.
    parts name[] NOT NULL,
    -- The columns that its settings name, in the order of the part `*_col`.
    named text[] NOT NULL
);

-- The columns that each captured table has and had, with their types and former names.
CREATE TABLE layout (
    source text PRIMARY KEY,
    relation regclass NOT NULL,
    columns jsonb NOT NULL
);

CREATE TABLE instance (
    id bigint PRIMARY KEY,
    release text NOT NULL,
    started_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    seen_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- Trigger name to fingerprint.
    triggers jsonb NOT NULL,
    -- Every trigger_name that it delivers.
    names text[] NOT NULL
) WITH (fillfactor = 20);

-- How far an unfinished backfill got.
CREATE TABLE backfill (
    name text COLLATE "C" NOT NULL,
    condition_hash text NOT NULL,
    last_key text[],
    rows_seen bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (name, condition_hash)
);

-- Outcomes per minute over the last day, so that an overview need not count events.
CREATE TABLE activity (
    minute timestamptz NOT NULL,
    trigger_name text COLLATE "C" NOT NULL,
    delivered bigint NOT NULL,
    failed bigint NOT NULL,
    PRIMARY KEY (minute, trigger_name)
) WITH (fillfactor = 50);

-- A UUIDv7 whose twelve bits after the milliseconds hold the fraction, so that ids sort as their times.
CREATE FUNCTION new_id(at timestamptz) RETURNS uuid LANGUAGE sql VOLATILE
RETURN encode(
    overlay(uuid_send(gen_random_uuid()) PLACING int8send(
        (date_part('epoch', at) * 1000000)::bigint / 1000 * 65536
        + 28672
        + (date_part('epoch', at) * 1000000)::bigint % 1000 * 4
    ) FROM 1),
    'hex'
)::uuid;

-- Writers call this after adding work. The install replaces it to suit `delivery.notify`.
CREATE FUNCTION wake() RETURNS boolean LANGUAGE sql VOLATILE RETURN false;

CREATE FUNCTION after_event_delete() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
BEGIN
    DELETE FROM earlier_attempt WHERE event_id = ANY (ARRAY(
        SELECT id FROM gone WHERE attempted_at IS NOT NULL OR last_error IS NOT NULL));
    UPDATE message SET spared = false
    WHERE spared AND id = ANY (ARRAY(SELECT message_id FROM gone WHERE message_id IS NOT NULL));
    RETURN NULL;
END $$;
CREATE TRIGGER after_delete AFTER DELETE ON event REFERENCING OLD TABLE AS gone
    FOR EACH STATEMENT EXECUTE FUNCTION after_event_delete();

CREATE FUNCTION after_message_delete() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
BEGIN
    DELETE FROM event WHERE message_id = ANY (ARRAY(SELECT id FROM gone));
    RETURN NULL;
END $$;
CREATE TRIGGER after_delete AFTER DELETE ON message REFERENCING OLD TABLE AS gone
    FOR EACH STATEMENT EXECUTE FUNCTION after_message_delete();

CREATE FUNCTION after_event_truncate() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    DELETE FROM earlier_attempt;
    UPDATE message SET spared = false WHERE spared;
    RETURN NULL;
END $$;
CREATE TRIGGER after_truncate AFTER TRUNCATE ON event EXECUTE FUNCTION after_event_truncate();
