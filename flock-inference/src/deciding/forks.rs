//! The places at which a question's replies part, which are the only ones where the model has a choice.

use std::collections::BTreeMap;

/// One question in tokens.
#[derive(PartialEq)]
pub(super) struct Prompt {
    pub(super) tokens: Vec<u32>,
    pub(super) replies: Vec<Vec<u32>>,
}

pub(super) struct Fork {
    /// All that comes before it.
    pub(super) path: Vec<u32>,
    pub(super) prompt: usize,
    /// Each token that may follow, with the replies that take it.
    pub(super) branches: BTreeMap<u32, Vec<usize>>,
}

/// Sorted by path, so that neighbours share as much as they can.
pub(super) fn of(prompts: &[Prompt]) -> Vec<Fork> {
    let mut forks = Vec::new();
    for (prompt, Prompt { tokens, replies }) in prompts.iter().enumerate() {
        let mut places = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
        for (index, reply) in replies.iter().enumerate() {
            for (depth, &token) in reply.iter().enumerate() {
                places.entry(&reply[..depth]).or_default().entry(token).or_default().push(index);
            }
        }
        let parting = places.into_iter().filter(|(_, branches)| branches.len() > 1);
        forks.extend(parting.map(|(start, branches)| Fork { path: [tokens, start].concat(), prompt, branches }));
    }
    forks.sort_by(|a, b| a.path.cmp(&b.path));
    forks
}

pub(super) fn log_sum_exp(values: &[f64]) -> f64 {
    let largest = values.iter().copied().fold(f64::MIN, f64::max);
    largest + values.iter().map(|value| (value - largest).exp()).sum::<f64>().ln()
}
