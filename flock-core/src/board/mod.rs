use std::sync::Arc;
pub(crate) struct Trail {
    pub(crate) cascade: crate::CorrelationId,
}
/// A join key.
pub struct JoinKey(Vec<u8>);
impl From<Vec<u8>> for JoinKey {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }
}
pub(crate) trait Token {
    fn trail(&self) -> &Arc<Trail>;
    fn fingerprint(&self) -> u64;
}
