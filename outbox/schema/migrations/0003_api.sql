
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
