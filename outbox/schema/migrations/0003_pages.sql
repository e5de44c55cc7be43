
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
