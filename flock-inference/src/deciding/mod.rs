//! Probabilities for the labels of questions, from logits alone.
//!
//! A small model favours some labels whatever it reads. So each label's odds for a blank subject are divided out.

mod baselines;
mod forks;
mod reader;

pub(crate) use self::baselines::Baselines;
use self::forks::{Prompt, log_sum_exp};
use crate::blocking::Cancellation;
use crate::llama::Llama;
use crate::loaded::Loaded;
use crate::{LocalError, Role};

/// Questions about one subject.
#[derive(Debug)]
pub struct Inquiry {
    /// The agent's name, for progress.
    pub label: String,
    /// The system turn. It is read once for all inquiries that differ only in their subject.
    pub instructions: String,
    /// The start of the user's turn. It is read once for all queries.
    pub subject: String,
    /// A subject of the same form that says nothing.
    pub blank: String,
    /// What to ask.
    pub queries: Vec<Query>,
}

/// One question. Its answer does not depend on the text of the others.
#[derive(Debug)]
pub struct Query {
    /// The rest of the user's turn.
    pub text: String,
    /// The replies to choose from. Each is read only as far as it differs from the rest, so none may begin another.
    pub replies: Vec<String>,
}

/// The answers to an [`Inquiry`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Decided {
    /// For each query, the probability of each reply.
    pub probabilities: Vec<Vec<f64>>,
    /// The length of the prompts, where what they share counts once.
    pub input_tokens: u64,
}

/// An inquiry that is known to fit.
pub(crate) struct Tokenised {
    label: String,
    prompts: Vec<Prompt>,
    blanks: Vec<Prompt>,
}

impl Tokenised {
    pub(crate) fn new(inquiry: Inquiry, model: &Loaded, cancellation: &Cancellation) -> Result<Self, LocalError> {
        let window = model.network.context_window();
        let fits = |needed| if needed > window { Err(LocalError::ContextOverflow { needed, window }) } else { Ok(()) };
        let prompt = |subject: &str, query: &Query| {
            cancellation.check()?;
            let turns =
                [(Role::System, inquiry.instructions.clone()), (Role::User, format!("{subject}{}", query.text))];
            fits(model.chat.fewest_tokens(&turns))?;
            let replies = query.replies.iter().map(|reply| model.chat.tokens(reply)).collect::<Result<_, _>>()?;
            let prompt = Prompt { tokens: model.chat.prompt(&turns)?, replies };
            fits(prompt.tokens.len() + prompt.replies.iter().map(Vec::len).max().unwrap_or_default()).map(|()| prompt)
        };
        let about = |subject| inquiry.queries.iter().map(|query| prompt(subject, query)).collect::<Result<_, _>>();
        Ok(Self { prompts: about(&inquiry.subject)?, blanks: about(&inquiry.blank)?, label: inquiry.label })
    }

    pub(crate) fn decide(
        self,
        network: &Llama,
        baselines: &mut Baselines,
        cancellation: &Cancellation,
    ) -> Result<Decided, LocalError> {
        let baseline = baselines.of(self.blanks, network, &self.label, cancellation)?;
        let weighed = baseline.reader.clone().weigh(&self.prompts, network, &self.label, cancellation)?;
        let against = |(weights, blank): (&Vec<f64>, &Vec<f64>)| {
            let gains: Vec<_> = weights.iter().zip(blank).map(|(weight, blank)| weight - blank).collect();
            let total = log_sum_exp(&gains);
            gains.iter().map(|gain| (gain - total).exp()).collect()
        };
        let probabilities: Vec<Vec<f64>> = weighed.weights.iter().zip(&baseline.weights).map(against).collect();
        if probabilities.iter().flatten().any(|probability| probability.is_nan()) {
            return Err(LocalError::Inference("its logits are not finite; fetch the weights again".to_owned()));
        }
        Ok(Decided { probabilities, input_tokens: weighed.tokens as u64 })
    }
}
