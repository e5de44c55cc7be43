# `graphpg-events check` tries this file against the database in DATABASE_URL.
# `graphpg-events config-schema` lists every key.
events:
  # With this, an engine of another environment refuses a copy of this database.
  # environment: production

  triggers:
    order_changed:
      table: orders                  # or schema.table
      operations: [insert, update, delete]
      url: http://127.0.0.1:9000/    # where `graphpg-events listen` receives
      # Make one with `graphpg-events secret`, and put it in .env as WEBHOOK_SECRET=…
      secret: ${WEBHOOK_SECRET}
      # The default gives up after 85 minutes. This retries for two days, so an outage overnight loses nothing.
      retry: { max_attempts: 56, backoff: 10s, max_backoff: 1h }

  delivery:
    # Requests in flight at once. With the default of 4, a receiver that takes 200 ms gets only 20 events a second.
    concurrency: 32

  # schedules:
  #   nightly_report:
  #     cron: "0 3 * * *"
  #     url: https://reports.example.com/run

  # Turns on send() and endpoints, for your own customers' webhooks.
  # webhooks:
  #   # Keeps their secrets out of every backup. Make a key with `graphpg-events secret`.
  #   encryption_keys: ["${ENCRYPTION_KEY}"]
