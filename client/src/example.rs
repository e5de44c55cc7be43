use graphpg_events_client::{NewEndpoint, Outbox};
use tokio_postgres::{Client, Error};

async fn subscribe_and_pay(client: &mut Client, url: &str) -> Result<(), Error> {
    let outbox = Outbox::default();
    let endpoint = NewEndpoint::new(url).event_types(["invoice.paid"]);
    outbox.create_endpoint(client, "acme", &endpoint).await?;

    let transaction = client.transaction().await?;
    transaction.execute("UPDATE invoices SET paid = true WHERE id = 'in_9'", &[]).await?;
    let payload = serde_json::json!({ "invoiceId": "in_9" });
    outbox.send(&transaction, "acme", "invoice.paid", &payload, Some("paid:in_9")).await?;
    transaction.commit().await
}
