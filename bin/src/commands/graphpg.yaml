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

  # schedules:
  #   nightly_report:
  #     cron: "0 3 * * *"
  #     url: https://reports.example.com/run

  # Turns on send() and endpoints, for your own customers' webhooks.
  # webhooks: {}
