events:
  listen: 127.0.0.1:0
  triggers:
    order_changed:
      table: orders
      url: @receiver@/orders
      secret: @secret@
    order_to_customer:
      table: orders
      operations: [update]
      include: [id, status]
      send: { tenant_column: customer, event_type: "order.{op}" }
  schedules:
    reminder:
      url: @receiver@/reminders
      secret: @secret@
  webhooks:
    allow_networks: [127.0.0.1]
    retry: { max_attempts: 1 }
    listen: 127.0.0.1:0
    portal: { title: Example Shop }
entities:
  orders:
    columns:
      card_token: { omit: true }
