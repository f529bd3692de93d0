//! Probabilities for the replies to questions, from logits alone.
//!
//! A small model favours some replies whatever it reads. So each reply's probability is divided by its probability for
//! a blank subject (contextual calibration).

mod baselines;
mod branching;
mod scorer;

pub(crate) use self::baselines::BaselineCache;
use self::branching::Prompt;
use self::scorer::{log_sum_exp, score};
use crate::blocking::Cancellation;
use crate::loaded::LoadedModel;
use crate::model::Caches;
use crate::network::Network;
use crate::prefill::Prefill;
use crate::{LocalError, Role};

/// Examples remove part of the bias, and the model then takes the blank for one more case, to which some replies do fit
/// better. So only the square root of its probability is divided out.
const CALIBRATION_WITH_EXAMPLES: f64 = 0.5;

/// Questions about one subject.
#[derive(Debug)]
pub struct Inquiry {
    /// The agent's name, for the progress bar.
    pub label: String,
    /// The system turn.
    pub instructions: String,
    /// Earlier turns, each a question and its reply.
    pub examples: Vec<(String, String)>,
    /// The start of the user's turn. It is read once for all queries.
    pub subject: String,
    /// A subject of the same form with no content, such as `N/A`, for calibration.
    pub blank: String,
    /// The questions to ask about the subject.
    pub queries: Vec<Query>,
}

/// One question. Its answer does not depend on the text of the others.
#[derive(Debug)]
pub struct Query {
    /// The rest of the user's turn.
    pub text: String,
    /// The replies to choose from. Each is scored only until it differs from the rest, so none may be a prefix of
    /// another.
    pub replies: Vec<String>,
}

/// The answers to an [`Inquiry`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Decided {
    /// For each query, the probability of each reply.
    pub probabilities: Vec<Vec<f64>>,
    /// The length of the prompts, in which shared tokens count once.
    pub input_tokens: u64,
    /// How many of those came from the prefix cache.
    pub cached_tokens: u64,
}

/// An inquiry as tokens, known to fit the model's context window.
pub(crate) struct TokenisedInquiry {
    label: String,
    prompts: Vec<Prompt>,
    blank_prompts: Vec<Prompt>,
    /// The power to which the probabilities for the blank are raised before they are divided out.
    calibration: f64,
}

impl TokenisedInquiry {
    pub(crate) fn new(inquiry: Inquiry, model: &LoadedModel, cancellation: &Cancellation) -> Result<Self, LocalError> {
        let window = model.network.context_window();
        let check_fits = |needed| {
            if needed > window { Err(LocalError::ContextOverflow { needed, window }) } else { Ok(()) }
        };
        let calibration = if inquiry.examples.is_empty() { 1.0 } else { CALIBRATION_WITH_EXAMPLES };
        let mut opening = vec![(Role::System, inquiry.instructions)];
        for (question, reply) in inquiry.examples {
            opening.extend([(Role::User, question), (Role::Assistant, reply)]);
        }
        let tokenise = |subject: &str, query: &Query| -> Result<Prompt, LocalError> {
            cancellation.check()?;
            let mut turns = opening.clone();
            turns.push((Role::User, format!("{subject}{}", query.text)));
            check_fits(model.chat.min_prompt_tokens(&turns))?;
            let replies: Vec<_> =
                query.replies.iter().map(|reply| model.chat.encode(reply)).collect::<Result<_, _>>()?;
            let tokens = model.chat.encode_prompt(&turns)?;
            let longest_reply = replies.iter().map(Vec::len).max().unwrap_or_default();
            check_fits(tokens.len() + longest_reply)?;
            Ok(Prompt { tokens, replies })
        };
        let prompts_about =
            |subject| inquiry.queries.iter().map(|query| tokenise(subject, query)).collect::<Result<_, _>>();
        let prompts = prompts_about(&inquiry.subject)?;
        let blank_prompts = prompts_about(&inquiry.blank)?;
        Ok(Self { label: inquiry.label, prompts, blank_prompts, calibration })
    }

    pub(crate) fn decide(
        self,
        network: &Network,
        Caches { prefixes, baselines }: &mut Caches,
        scope: Option<&str>,
        cancellation: &Cancellation,
    ) -> Result<Decided, LocalError> {
        let mut prefill = Prefill { network, prefixes, scope, label: &self.label, cancellation };
        let mut kv_cache = network.new_kv_cache();
        // The real subject comes first, so that only what earlier calls have read counts as cached.
        let scores = score(&self.prompts, &mut prefill, &mut kv_cache)?;
        let baseline = baselines.get_or_compute(self.blank_prompts, &mut prefill, &mut kv_cache)?;
        let by_query = scores.log_probabilities.iter().zip(&baseline);
        let probabilities: Vec<_> = by_query.map(|(real, blank)| calibrate(real, blank, self.calibration)).collect();
        if probabilities.iter().flatten().any(|probability| probability.is_nan()) {
            return Err(LocalError::Inference("its logits are not finite; fetch the weights again".to_owned()));
        }
        Ok(Decided {
            probabilities,
            input_tokens: scores.input_tokens as u64,
            cached_tokens: scores.cached_tokens as u64,
        })
    }
}

/// Turns the log probabilities of one query's replies, for the real and the blank subject, into probabilities.
fn calibrate(real: &[f64], blank: &[f64], power: f64) -> Vec<f64> {
    let log_ratios: Vec<_> = real.iter().zip(blank).map(|(real, blank)| real - power * blank).collect();
    let total = log_sum_exp(&log_ratios);
    log_ratios.iter().map(|log_ratio| (log_ratio - total).exp()).collect()
}
