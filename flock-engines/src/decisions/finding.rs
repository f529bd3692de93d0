//! Checks what a hosted model has answered.

use serde_json::Value;

use super::inquiry::{Form, Probabilities, Query};

/// What a reply says to one query, not yet checked.
pub(super) enum Finding<'r> {
    Refused,
    /// The probability of a yes.
    Yes(&'r Value),
    /// By the name of the option. A level that the scale lacks has no name.
    Probabilities(Vec<(Option<&'r str>, &'r Value)>),
}

impl<'a> Query<'a> {
    /// The flock would refuse the same faults, but only after they had reached the cache. They never quote the reply.
    pub(super) fn check(&self, finding: Option<Finding<'_>>) -> Result<Probabilities<'a>, String> {
        let fault = |fault: &str| format!("the answer to {} {fault}", self.name);
        let probability = |value: &Value| {
            let probability = value.as_f64().filter(|it| (0.0..=1.0).contains(it));
            probability.ok_or_else(|| fault("has no probability from 0 to 1"))
        };
        Ok(Some(match (finding, self.form) {
            (Some(Finding::Refused), _) => return Ok(None),
            (Some(Finding::Yes(yes)), Form::Item(item)) => vec![(item, probability(yes)?)],
            (Some(Finding::Yes(yes)), Form::YesNo) => {
                let yes = probability(yes)?;
                // Unrounded, 1 - 0.07 would miss a threshold of 0.93.
                vec![("yes", yes), ("no", ((1.0 - yes) * 1e12).round() / 1e12)]
            }
            (Some(Finding::Probabilities(given)), Form::Choice(options) | Form::Scale(options)) => {
                let of = |(option, _): &(&'a str, &str)| match given.iter().find(|(name, _)| *name == Some(option)) {
                    Some((_, value)) => Ok((*option, probability(value)?)),
                    None => Err(fault(&format!("lacks the option `{option}`"))),
                };
                let probabilities = options.iter().map(of).collect::<Result<Vec<_>, _>>()?;
                if given.len() > options.len() {
                    return Err(fault("has an unknown or repeated option"));
                }
                if probabilities.iter().all(|(_, probability)| *probability == 0.0) {
                    return Err(fault("gives every option the probability 0"));
                }
                probabilities
            }
            _ => return Err(fault("is missing or of another type")),
        }))
    }
}
