-- The content type that the API's caller gave to a raw payload, which is in `message.content`.
CREATE TABLE raw_content_type (
    message_id text COLLATE "C" PRIMARY KEY,
    -- It goes into a request's head as it is.
    content_type text COLLATE "C" NOT NULL CHECK (content_type ~ '^[ -~]+$')
);

-- The endpoints whose secret was given to the API without `whsec_`. It is stored with that, and shown without.
CREATE TABLE unprefixed_secret (
    endpoint_id text COLLATE "C" PRIMARY KEY
);

-- How much a tenant's own requests have added to `api_reply` in the 12 hours from `since`.
CREATE TABLE tenant_replies (
    tenant_id text COLLATE "C" PRIMARY KEY,
    since timestamptz NOT NULL,
    bytes bigint NOT NULL
);

-- The latest delivered change of a row that retention has deleted, while a dead event has the same key.
-- A replay would otherwise forget that the dead event is superseded.
CREATE TABLE swept_change (
    order_key bigint NOT NULL,
    destination text COLLATE "C" NOT NULL,
    row_hash bigint NOT NULL,
    order_seq bigint NOT NULL,
    created_at timestamptz NOT NULL,
    checked_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (order_key, destination, row_hash)
);
CREATE INDEX swept_change_age ON swept_change (checked_at);

-- At the home: what unique_keys() returns on a shard, for the tables that only the shards have.
CREATE TABLE copied_keys (
    source text PRIMARY KEY,
    keys jsonb NOT NULL
);

-- The messages that send_test() has made.
CREATE TABLE test_message (
    message_id text COLLATE "C" PRIMARY KEY
);

-- A restore gives this type a new oid, which a failover and pg_upgrade do not. It has no other use.
CREATE TYPE origin_mark AS ENUM ();

-- This database, as opposed to any other that has been made from a dump of it or with it as the template.
CREATE VIEW own_origin AS
    SELECT concat(d.oid, '/', mark.oid) COLLATE "C" AS origin FROM pg_database d, pg_type mark
    WHERE datname = current_database() AND typname = 'origin_mark'
        AND typnamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'endpoint'::regclass);

-- What `own_origin` was when the mark was last made by us, and not by a restore.
CREATE TABLE marked_origin AS TABLE own_origin;
ALTER TABLE marked_origin REPLICA IDENTITY FULL;

-- `origin` is the database in which an endpoint was created or adopted. Earlier releases did not note that, but
-- their layouts and instances hold the oids that an engine last saw. Where those differ, the database is a copy.
DO $$
DECLARE
    own_database text := (SELECT oid FROM pg_database WHERE datname = current_database());
    is_copy boolean := (
        SELECT bool_and(columns ->> 'identity' <> concat(relation::oid, '/', own_database))
        FROM layout JOIN pg_class ON oid = relation WHERE source IN (SELECT source FROM capture)
    ) OR (SELECT split_part(database, '/', 1) <> own_database FROM instance ORDER BY seen_at DESC LIMIT 1);
BEGIN
    EXECUTE format('ALTER TABLE endpoint ADD origin text COLLATE "C" DEFAULT %L', CASE WHEN is_copy THEN 'unknown' ELSE (TABLE own_origin) END);
    ALTER TABLE endpoint ALTER origin DROP DEFAULT;
END $$;

-- The endpoints that came with a dump. They are some other database's customers, so their events wait.
CREATE VIEW copied_endpoint AS SELECT id FROM endpoint WHERE origin <> (TABLE own_origin);

-- Release 0.1.0 did not mark its functions, so an upgrade cannot tell that these are ours. Its triggers call the last
-- two, which therefore stay for as long as such a trigger does. drop_handlers() takes them along with the last one.
DO $$
DECLARE
    has_first_triggers boolean := EXISTS (SELECT FROM capture WHERE part_definitions IS NULL);
    leftover record;
BEGIN
    FOR leftover IN
        SELECT oid::regprocedure AS signature, proname FROM pg_proc WHERE pronamespace = quote_ident(current_schema)::regnamespace
            AND proname IN ('survey', 'claim', 'key_heads', 'record', 'renew', 'record_health', 'install_capture', 'read_row', 'current_names')
    LOOP
        EXECUTE format(CASE WHEN has_first_triggers AND leftover.proname IN ('read_row', 'current_names')
            THEN 'COMMENT ON FUNCTION %s IS NULL' ELSE 'DROP FUNCTION %s' END, leftover.signature);
    END LOOP;
END $$;
