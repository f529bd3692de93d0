//! The answer to a question, whatever its Rust type. Its JSON is part of the stored format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::question::{ConditionKind, QuestionInfo, QuestionKind};

const PASSED: &str = "passed";
const FAILED: &str = "failed";

/// An engine sets `probabilities` or `refused`, and may set `model`. [`conclude`](Self::conclude) sets the rest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Answer {
    /// The chosen option, or [`PASSED`] or [`FAILED`] for a checklist. `None` if the answer is unsure.
    pub(super) choice: Option<String>,
    pub(super) probabilities: BTreeMap<String, f64>,
    /// For a scale: the mean level, weighted by probability.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) score: Option<f64>,
    pub(super) threshold: f64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) refused: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) model: Option<String>,
}

/// What the `choice` of a sure answer to `question` can be.
pub(crate) fn choices_of(question: &QuestionInfo) -> Vec<&'static str> {
    match question.kind {
        QuestionKind::Checklist => vec![PASSED, FAILED],
        _ => question.options.iter().map(|(name, _)| *name).collect(),
    }
}

impl Answer {
    /// Checks the probabilities that an engine gave, and works out `choice` and `score` from them.
    pub(crate) fn conclude(&mut self, question: &QuestionInfo, threshold: f64) -> Result<(), String> {
        for (option, probability) in &self.probabilities {
            if !question.options.iter().any(|(known, _)| known == option) {
                return Err(format!("{option:?} is not an option"));
            }
            if !(0.0..=1.0).contains(probability) {
                return Err(format!("`{option}` has {probability}, which is not between 0 and 1"));
            }
        }
        self.threshold = threshold;
        self.choice = None;
        self.score = None;

        let missing = question.options.iter().find(|(option, _)| !self.probabilities.contains_key(*option));
        if let Some((option, _)) = missing
            && !self.refused
        {
            return Err(format!("`{option}` has none"));
        }
        if question.kind == QuestionKind::Checklist {
            self.choice = self.checklist_result(question).map(Into::into);
        } else if self.refused {
            self.probabilities.clear();
        } else {
            self.choose(question)?;
        }
        Ok(())
    }

    /// An answer that has only a `choice`, if `test` names one.
    pub(super) fn naming(question: &QuestionInfo, test: ConditionKind) -> Self {
        let choice = match test {
            ConditionKind::Is(position) => Some(question.options[position].0),
            ConditionKind::Passed => Some(PASSED),
            ConditionKind::Failed => Some(FAILED),
            _ => None,
        };
        Self { choice: choice.map(Into::into), ..Self::default() }
    }

    /// Concludes a person's answer, which must be sure. They may give a `choice` in place of probabilities. On a
    /// checklist that is a yes to every item, or a no.
    pub(crate) fn conclude_as_persons(&mut self, question: &QuestionInfo) -> Result<(), String> {
        let choices = choices_of(question);
        let wanted = || format!("a person's answer must be one of {}", choices.join(", "));
        let named = self.choice.take();
        if self.probabilities.is_empty() {
            let choice = named.as_deref().filter(|choice| choices.contains(choice)).ok_or_else(wanted)?;
            let is_all = question.kind == QuestionKind::Checklist && choice == PASSED;
            let is_chosen = |name: &str| is_all || (question.kind != QuestionKind::Checklist && name == choice);
            let options = question.options.iter();
            self.probabilities = options.map(|(name, _)| ((*name).to_owned(), is_chosen(name).into())).collect();
        }
        self.model = None;
        self.conclude(question, 0.0)?;
        if named.is_some_and(|named| self.choice.as_ref() != Some(&named)) {
            return Err("its probabilities do not give its choice".to_owned());
        }
        if self.choice.is_some() { Ok(()) } else { Err(wanted()) }
    }

    /// A checklist fails on any firm no, passes if every item has a firm yes, and is otherwise unsure.
    fn checklist_result(&self, question: &QuestionInfo) -> Option<&'static str> {
        let answers = || question.options.iter().map(|(item, _)| self.firm_answer(item));
        if answers().any(|answer| answer == Some(false)) {
            Some(FAILED)
        } else if !self.refused && answers().all(|answer| answer == Some(true)) {
            Some(PASSED)
        } else {
            None
        }
    }

    /// Scales the probabilities to a sum of 1, and chooses the likeliest option if it reaches the threshold.
    fn choose(&mut self, question: &QuestionInfo) -> Result<(), String> {
        let total: f64 = self.probabilities.values().sum();
        if total == 0.0 {
            return Err("every option has 0".to_owned());
        }
        // Dividing by a sum that is off in its last digit would put 0.8 below a threshold of 0.8.
        if (total - 1.0).abs() > 1e-9 {
            for probability in self.probabilities.values_mut() {
                *probability /= total;
            }
        }
        let best = self.likeliest(question).map(|position| question.options[position].0);
        self.choice = best.filter(|best| self.probability(best) >= self.threshold).map(Into::into);
        let weighted =
            question.options.iter().enumerate().map(|(level, (name, _))| level as f64 * self.probability(name));
        self.score = (question.kind == QuestionKind::Scale).then(|| weighted.sum());
        Ok(())
    }

    pub(super) fn probability(&self, option: &str) -> f64 {
        self.probabilities.get(option).copied().unwrap_or_default()
    }

    /// The position of the likeliest option. The first one wins a tie.
    pub(super) fn likeliest(&self, question: &QuestionInfo) -> Option<usize> {
        let mut best: Option<(usize, f64)> = None;
        for (position, (name, _)) in question.options.iter().enumerate() {
            if let Some(&probability) = self.probabilities.get(*name)
                && best.is_none_or(|(_, highest)| probability > highest)
            {
                best = Some((position, probability));
            }
        }
        best.map(|(position, _)| position)
    }

    /// What `choice` would be with no threshold, and the highest threshold at which it stays so.
    pub(super) fn surest_choice(&self, question: &QuestionInfo) -> Option<(&'static str, f64)> {
        if question.kind != QuestionKind::Checklist {
            let (option, _) = question.options[self.likeliest(question)?];
            return Some((option, self.probability(option)));
        }
        let least_likely = self.probabilities.values().copied().reduce(f64::min)?;
        if least_likely < 0.5 {
            Some((FAILED, 1.0 - least_likely))
        } else {
            (!self.refused).then_some((PASSED, least_likely))
        }
    }

    /// The items of a checklist that have a yes. `None` unless every item has a firm answer.
    pub(crate) fn items_with_yes(&self, question: &QuestionInfo) -> Option<Vec<&'static str>> {
        let mut items = Vec::new();
        for (item, _) in question.options {
            items.extend(self.firm_answer(item)?.then_some(*item));
        }
        Some(items)
    }

    /// Yes or no for one item of a checklist, or `None` if neither reaches the threshold.
    fn firm_answer(&self, item: &str) -> Option<bool> {
        let yes = *self.probabilities.get(item)?;
        if yes >= 0.5 {
            (yes >= self.threshold).then_some(true)
        } else {
            (yes + self.threshold <= 1.0).then_some(false)
        }
    }

    pub(crate) fn meets(&self, question: &QuestionInfo, test: ConditionKind) -> bool {
        let choice = self.choice.as_deref();
        let level = self.score.map(|score| score.round() as usize);
        match test {
            ConditionKind::Is(item) if question.kind == QuestionKind::Checklist => {
                self.firm_answer(question.options[item].0) == Some(true)
            }
            ConditionKind::Is(option) => choice == Some(question.options[option].0),
            ConditionKind::AtLeast(lowest) => level.is_some_and(|level| level >= lowest),
            ConditionKind::AtMost(highest) => level.is_some_and(|level| level <= highest),
            ConditionKind::Passed => choice == Some(PASSED),
            ConditionKind::Failed => choice == Some(FAILED),
            ConditionKind::Unsure => choice.is_none(),
            ConditionKind::Never => false,
        }
    }

    /// The answer as text, such as "tech (0.93)".
    pub(crate) fn describe(&self, question: &QuestionInfo) -> String {
        let best = self.likeliest(question).filter(|_| question.kind != QuestionKind::Checklist);
        match (&self.choice, best.map(|position| question.options[position].0)) {
            (Some(choice), Some(_)) => format!("{choice} ({:.2})", self.probability(choice)),
            (Some(choice), None) => choice.clone(),
            (None, _) if self.refused => "unsure (refused)".to_owned(),
            (None, Some(best)) => format!("unsure ({best} {:.2}, below {})", self.probability(best), self.threshold),
            (None, None) => "unsure".to_owned(),
        }
    }
}
