//! The transports to SQS and SNS. Both take up to ten messages in one signed HTTP request, and answer for each.
//! `batch.rs` has what they share, and `credentials.rs` finds out who we are.

mod batch;
mod credentials;
mod sns;
mod sqs;

pub(super) use batch::Aws;
pub use batch::AwsEndpoint;
pub use sns::Sns;
pub use sqs::Sqs;
