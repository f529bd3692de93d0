//! Which calls of a tool wait for a person, for whom, and for how long.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

type Condition = Arc<dyn Fn(&Value) -> bool + Send + Sync>;

/// What `approval` says in `#[flock_tool]`, for [`Tool::approval`](crate::Tool::approval).
///
/// By default every call waits, for anybody who may see it, and without a limit.
#[derive(Clone, Default)]
#[must_use]
pub struct ApprovalRule {
    pub(crate) condition: Option<Condition>,
    pub(crate) within: Option<Duration>,
    pub(crate) answerers: Vec<String>,
}

impl ApprovalRule {
    /// Every call waits for approval.
    pub fn always() -> Self {
        Self::default()
    }

    /// A call waits if `condition` holds for the object of its arguments.
    pub fn when(condition: impl Fn(&Value) -> bool + Send + Sync + 'static) -> Self {
        Self { condition: Some(Arc::new(condition)), ..Self::default() }
    }

    /// After this long the call is not made, and the model is told so.
    pub fn within(self, limit: Duration) -> Self {
        Self { within: Some(limit), ..self }
    }

    /// Only a caller who has one of these as its name or as a label may answer.
    pub fn by(self, answerers: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { answerers: answerers.into_iter().map(Into::into).collect(), ..self }
    }
}

impl fmt::Debug for ApprovalRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ApprovalRule")
            .field("within", &self.within)
            .field("by", &self.answerers)
            .finish_non_exhaustive()
    }
}
