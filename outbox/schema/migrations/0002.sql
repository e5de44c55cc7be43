-- The release whose functions are installed. An older release leaves them alone.
ALTER TABLE version ADD release text NOT NULL DEFAULT '0.1.0';

-- What the endpoint functions return. It is a type of its own, so that a column added to the table
-- does not become part of their results.
CREATE TYPE endpoint_result AS (
    id text COLLATE "C",
    tenant_id text COLLATE "C",
    url text,
    event_types text[],
    secret text,
    description text,
    headers jsonb,
    metadata jsonb,
    enabled boolean,
    disabled_reason text,
    failing_since timestamptz,
    rate_limit double precision,
    created_at timestamptz,
    changed_at timestamptz,
    retired_secrets jsonb
);

-- Release 0.1.0 did not mark its functions, so an upgrade cannot tell that this one is ours.
DO $$ BEGIN IF to_regproc('reset_access') IS NOT NULL THEN DROP FUNCTION reset_access; END IF; END $$;

-- When the schedule fires, or 'removed', as the latest instance to look had it in its file. This comes
-- before the change to `event`, because the Scheduler locks the two tables in this order.
ALTER TABLE schedule_state ADD definition text;

-- This comes before the change to `event`, because schedule() locks the two tables in this order.
ALTER TABLE capture
    -- The definitions of its parts. While they stay the same, an install takes no lock on the table.
    ADD part_definitions jsonb,
    -- What table_stamp() returned when its functions were written.
    ADD stamp text,
    -- How its settings fail to fit the table, as an engine last found.
    ADD misfit text,
    -- For a trigger with `send`: the description of each type of message that it makes.
    ADD event_types jsonb;

-- A child would inherit the constraint, and its writers would pay for it. The rows have passed it.
ALTER TABLE event DROP CONSTRAINT event_status_check,
    ADD CONSTRAINT event_status_check CHECK (status IN ('pending', 'delivered', 'dead')) NO INHERIT NOT VALID;

-- Whether an ordered event is out of a claim's way, because its key waits for a retry. keys.sql has the rules.
ALTER TABLE event ADD parked boolean NOT NULL DEFAULT false;

-- Where a small write puts its row changes. Every statement that inserts into `event` prepares all of
-- that table's indexes, which costs more than the rest of capture. Here there is only one index.
-- These rows show in `event`, and take_in() moves them there, many at a time.
CREATE TABLE intake (PRIMARY KEY (id)) INHERITS (event)
WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000, vacuum_truncate = false);

-- A trigger's settings, under the names that the configuration file has for them.
CREATE TYPE trigger_settings AS (
    name text,
    source text,
    -- Each operation that is captured, with its `when` or null.
    operations jsonb,
    columns text[],
    include text[],
    exclude text[],
    ordered_by text[],
    tenant_column text,
    event_type text,
    skippable boolean,
    -- Whether the writer's setting `hasura.user` is stored too, for `format: hasura`.
    hasura_user boolean
);

-- Every version of a trigger that was ever installed. Under `install: manual` a file with one may start.
CREATE TABLE applied (
    name text COLLATE "C" NOT NULL,
    fingerprint text NOT NULL,
    PRIMARY KEY (name, fingerprint)
);

-- The times that a trigger could not apply its settings to a row. It has no key, so that no writer
-- waits for another.
CREATE TABLE fault (
    trigger_name text COLLATE "C" NOT NULL,
    problem text NOT NULL,
    -- What table_stamp() returned. A later migration may have cured the fault.
    stamp text,
    raised_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
ALTER TABLE fault REPLICA IDENTITY FULL;
CREATE INDEX fault_of_trigger ON fault (trigger_name, raised_at);

-- The message that a row would have become, if its trigger had been able to judge it. The row
-- itself is a dead event that has `shaped_by` and no message.
CREATE TABLE unchecked (
    event_id uuid PRIMARY KEY,
    tenant_id text COLLATE "C",
    event_type text NOT NULL,
    op text NOT NULL
);

-- A destination that has answered 429 gets no request until its rest ends. It has no key, so that no
-- instance waits for another.
CREATE TABLE rest (
    destination text COLLATE "C" NOT NULL,
    until timestamptz NOT NULL
);
ALTER TABLE rest REPLICA IDENTITY FULL;
CREATE INDEX rest_end ON rest (until);

-- The destinations, and the triggers with `send`, whose events stay in the outbox for now.
CREATE VIEW halted AS SELECT name FROM paused UNION ALL SELECT destination FROM rest WHERE until > now();

-- The environment whose data this is. A dump takes it along, and so a copy is recognised.
CREATE TABLE environment (
    name text COLLATE "C" PRIMARY KEY
);

-- These tell a running instance from the copy of one in a dump, and from one that was killed.
ALTER TABLE instance ADD database text, ADD application_name text;

-- PostgreSQL refuses to take a field out of JSON that holds \u0000, so each \u is disguised meanwhile.
CREATE VIEW change AS
    SELECT id, trigger_name, disguised ->> 'op' AS op,
        replace(replace((disguised -> 'old')::text, E'\\/u', E'\\u'), E'\\//', E'\\/')::json AS old,
        replace(replace((disguised -> 'new')::text, E'\\/u', E'\\u'), E'\\//', E'\\/')::json AS new
    FROM (
        SELECT id::text COLLATE "C", trigger_name, content FROM event WHERE source IS NOT NULL
        UNION ALL
        SELECT id, shaped_by, content FROM message WHERE source IS NOT NULL
    ) stored,
    LATERAL (SELECT replace(replace(content, E'\\/', E'\\//'), E'\\u', E'\\/u')::json) parsed (disguised);

-- Events that have died since the last notice of that. It has no key, so that nobody waits for another.
CREATE TABLE death (
    trigger_name text COLLATE "C" NOT NULL,
    count bigint NOT NULL,
    last_error text,
    noted_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
ALTER TABLE death REPLICA IDENTITY FULL;

-- The latest notice of each kind about each trigger or destination.
CREATE TABLE last_notice (
    notice text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    -- For a trigger: whether it was `dropped`, `disabled` or `broken`.
    state text,
    raised_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (notice, name)
);

-- These two tables have further columns of `endpoint` and `message`, for the rows that have a value in any.
CREATE TABLE endpoint_options (
    endpoint_id text COLLATE "C" PRIMARY KEY,
    tenant_id text COLLATE "C" NOT NULL,
    event_patterns text[],
    channels text[],
    -- The API's caller may know it by this name, in place of its id.
    uid text COLLATE "C",
    updated_at timestamptz
);
CREATE UNIQUE INDEX endpoint_uid ON endpoint_options (tenant_id, uid) WHERE uid IS NOT NULL;

CREATE TABLE message_options (
    message_id text COLLATE "C" PRIMARY KEY,
    channels text[],
    -- Whether its payload has been deleted. It is then never sent again.
    is_expunged boolean,
    -- [{"endpoint": e, "at": t}]: its latest resends, which tell a manual attempt from the others.
    resends jsonb
);

-- What the API knows of a tenant. One that has only endpoints or messages has no row here.
CREATE TABLE tenant (
    id text COLLATE "C" PRIMARY KEY,
    -- Whether the API's caller chose the id.
    has_uid boolean NOT NULL,
    name text NOT NULL,
    metadata jsonb NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    updated_at timestamptz NOT NULL DEFAULT clock_timestamp()
);

-- The catalogue.
CREATE TABLE event_type (
    name text COLLATE "C" PRIMARY KEY,
    description text NOT NULL,
    schema jsonb,
    example jsonb,
    archived boolean NOT NULL DEFAULT false,
    deprecated boolean NOT NULL DEFAULT false,
    group_name text,
    -- If not, it is listed only because a trigger sends it, and for as long as one does.
    is_defined boolean NOT NULL DEFAULT true,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    updated_at timestamptz NOT NULL DEFAULT clock_timestamp()
);

CREATE TABLE portal_access (
    token_hash bytea PRIMARY KEY,
    tenant_id text COLLATE "C" NOT NULL,
    read_only boolean NOT NULL,
    expires_at timestamptz NOT NULL
);
CREATE INDEX portal_access_of_tenant ON portal_access (tenant_id);
CREATE INDEX portal_access_end ON portal_access (expires_at);

-- How many tests, resends and recoveries a tenant has asked for in the minute from `since`.
CREATE TABLE tenant_actions (
    tenant_id text COLLATE "C" PRIMARY KEY,
    since timestamptz NOT NULL,
    count integer NOT NULL
);

-- The answer to each POST that had an idempotency key, for as long as a repeat gets it again.
CREATE TABLE api_reply (
    -- The tenant that the path names, or else an empty text.
    scope text COLLATE "C" NOT NULL,
    -- A hash of the caller's token, the path and the idempotency key.
    key bytea NOT NULL,
    -- The tenant that the call made, where the path names none.
    made_tenant text COLLATE "C",
    -- For a new message, only its id is kept, so that its payload is stored once.
    message_id text,
    -- Any other answer, encrypted under the caller's token.
    sealed bytea,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (scope, key)
);
CREATE INDEX api_reply_age ON api_reply (created_at);

-- On a shard: the messages that wait to be forwarded to the home, in the order of `position`.
CREATE TABLE outbound (
    position bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id text COLLATE "C" NOT NULL,
    tenant_id text COLLATE "C" NOT NULL,
    event_type text NOT NULL,
    payload jsonb NOT NULL,
    idempotency_key text COLLATE "C",
    created_at timestamptz NOT NULL,
    size integer NOT NULL,
    order_key bigint,
    shaped_by text COLLATE "C",
    source text,
    content text,
    channels text[]
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000, vacuum_truncate = false);

-- This has one row in a database that is the home of shards.
CREATE TABLE home (
    is_home boolean PRIMARY KEY DEFAULT true CHECK (is_home),
    -- As in `capture`, for the triggers that are installed only on the shards.
    event_types jsonb
);

-- At the home: each batch of messages that it has accepted, until their shard is known to have deleted them.
CREATE TABLE accepted (
    id uuid PRIMARY KEY,
    shard text NOT NULL,
    message_ids text[] NOT NULL,
    accepted_at timestamptz NOT NULL DEFAULT now()
);

-- At the home: when a tenant was last erased. A shard may still hold older messages of it.
CREATE TABLE erasure (
    tenant_hash bytea PRIMARY KEY,
    erased_at timestamptz NOT NULL
);

-- At the home: the databases that an unfinished backfill is done with.
CREATE TABLE backfilled (
    name text COLLATE "C" NOT NULL,
    condition_hash text NOT NULL,
    database text NOT NULL,
    PRIMARY KEY (name, condition_hash, database)
);
