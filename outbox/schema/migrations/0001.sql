-- The tables of release 0.1.0.
--
-- Every table has a primary key or a replica identity: a publication FOR ALL TABLES would otherwise
-- make PostgreSQL refuse its updates and deletes.

-- What is installed. This table has one row.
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
    -- Whether this event keeps the first place in its key. It does from its first claim until it ends,
    -- because an event with a lower order_seq can commit later.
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
    -- Whether the message is past its retention but an event still refers to it. The sweep skips these.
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

-- The casts to json that users have made, which to_json() runs. One can fail on a valid value, and
-- one written by a role with fewer rights than ours must not run with ours.
CREATE VIEW json_cast AS
    SELECT castsource AS type, owner.rolsuper OR pg_has_role(owner.oid, current_user, 'MEMBER') AS is_trusted
    FROM pg_cast JOIN pg_proc ON pg_proc.oid = castfunc JOIN pg_roles owner ON owner.oid = proowner
    WHERE castsource >= 16384 AND casttarget = 'json'::regtype;

-- What send() returns.
CREATE TYPE sent AS (
    message_id text,
    tenant_id text,
    event_type text,
    payload jsonb,
    created_at timestamptz,
    delivery_count integer,
    deduplicated boolean
);
