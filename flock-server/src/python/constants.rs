//! Values that never vary here, and that Python Flock's clients expect.

/// The `version` of an artifact. Artifacts never change.
pub(crate) const ARTIFACT_VERSION: u32 = 1;
/// The `mode` of a subscription: every agent fires on events, and can be run directly.
pub(crate) const SUBSCRIPTION_MODE: &str = "both";
/// The `status` in the reply to a publish.
pub(crate) const PUBLISH_STATUS: &str = "accepted";
/// The `status` in the reply of `/health`.
pub(crate) const HEALTH_STATUS: &str = "ok";
/// Python Flock's name for the header `Idempotency-Key`. The server takes both.
pub(crate) const IDEMPOTENCY_HEADER: &str = "x-idempotency-key";
