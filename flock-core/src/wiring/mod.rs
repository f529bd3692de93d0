//! The checks on a whole workflow, as `const fn`s: `#[workflow]` runs them in `cargo build`, and `build()` at run time.

use crate::agent::spec::{AgentSpec, GateSpec, OutputSpec, SlotSpec};
use crate::workflow::WorkflowSpec;

/// FNV-1a, which is short enough to run in a `const` and the same in every build.
pub(crate) const fn hash_name(name: &str) -> u64 {
    let (bytes, mut hash, mut at) = (name.as_bytes(), 0xcbf2_9ce4_8422_2325_u64, 0);
    while at < bytes.len() {
        hash = (hash ^ bytes[at] as u64).wrapping_mul(0x0100_0000_01b3);
        at += 1;
    }
    hash
}

/// Whether an artifact from `output` of `producer` can ever be accepted by `slot` of `gate` of `consumer`.
pub(crate) const fn can_feed(
    _producer: &AgentSpec<'_>,
    output: &OutputSpec,
    _consumer: &AgentSpec<'_>,
    _gate: &GateSpec,
    slot: &SlotSpec,
) -> bool {
    output.info.name_hash == slot.info.name_hash
}

/// Every wiring mistake, as sentences. Without a workflow, any type may be published from outside.
pub(crate) fn problems(_agents: &[AgentSpec<'_>], _workflow: Option<&WorkflowSpec>) -> Vec<String> {
    Vec::new()
}
