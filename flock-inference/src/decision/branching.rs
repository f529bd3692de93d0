//! The points at which the replies to a question diverge. Only there does the model have a choice.

use std::collections::BTreeMap;

/// One question and its possible replies, as tokens.
#[derive(PartialEq)]
pub(super) struct Prompt {
    pub(super) tokens: Vec<u32>,
    pub(super) replies: Vec<Vec<u32>>,
}

/// Each token that may come next, with the indices of the replies that continue with it.
type Branches = BTreeMap<u32, Vec<usize>>;

/// A point at which the replies to one prompt continue with different tokens.
pub(super) struct BranchPoint {
    /// The prompt's tokens, followed by the start that the replies have in common.
    pub(super) prefix: Vec<u32>,
    pub(super) prompt_index: usize,
    pub(super) branches: Branches,
}

/// The branch points of all prompts, sorted by prefix, so that neighbours share as many tokens as they can.
pub(super) fn branch_points(prompts: &[Prompt]) -> Vec<BranchPoint> {
    let mut points = Vec::new();
    for (prompt_index, prompt) in prompts.iter().enumerate() {
        let mut branches_after: BTreeMap<&[u32], Branches> = BTreeMap::new();
        for (reply_index, reply) in prompt.replies.iter().enumerate() {
            for (depth, &token) in reply.iter().enumerate() {
                let branches = branches_after.entry(&reply[..depth]).or_default();
                branches.entry(token).or_default().push(reply_index);
            }
        }
        for (reply_start, branches) in branches_after {
            if branches.len() > 1 {
                let prefix = [&prompt.tokens, reply_start].concat();
                points.push(BranchPoint { prefix, prompt_index, branches });
            }
        }
    }
    points.sort_by(|left, right| left.prefix.cmp(&right.prefix));
    points
}
