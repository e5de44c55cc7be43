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
DROP FUNCTION IF EXISTS reset_access;
