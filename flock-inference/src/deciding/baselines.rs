//! Keeps what the model made of recent questions when their subject was blank.

use std::collections::VecDeque;

use super::forks::Prompt;
use super::reader::Reader;
use crate::LocalError;
use crate::blocking::Cancellation;
use crate::llama::Llama;

/// About 0.8 GB for a model of 1.7B. The newest baseline is kept whatever its size.
const MAX_TOKENS: usize = 2048;

/// The most recently used first.
#[derive(Default)]
pub(crate) struct Baselines(VecDeque<Baseline>);

pub(super) struct Baseline {
    blanks: Vec<Prompt>,
    pub(super) weights: Vec<Vec<f64>>,
    /// It has read the instructions, and never a real subject.
    pub(super) reader: Reader,
}

impl Baselines {
    pub(super) fn of(
        &mut self,
        blanks: Vec<Prompt>,
        network: &Llama,
        label: &str,
        cancellation: &Cancellation,
    ) -> Result<&Baseline, LocalError> {
        let known = self.0.iter().position(|baseline| baseline.blanks == blanks);
        let baseline = match known.and_then(|index| self.0.remove(index)) {
            Some(baseline) => baseline,
            None => {
                let mut reader = Reader::new(network);
                Baseline { weights: reader.weigh(&blanks, network, label, cancellation)?.weights, blanks, reader }
            }
        };
        self.0.push_front(baseline);
        while self.0.len() > 1 && self.tokens() > MAX_TOKENS {
            self.0.pop_back();
        }
        Ok(&self.0[0])
    }

    /// At least 1 each, so that their number is bounded too.
    pub(crate) fn tokens(&self) -> usize {
        self.0.iter().map(|baseline| baseline.reader.remembered().max(1)).sum()
    }
}
