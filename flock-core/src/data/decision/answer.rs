//! The answer to a question, whatever its Rust type. Its JSON is part of the stored format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::question::{QuestionInfo, QuestionKind, Test};

const PASSED: &str = "passed";
const FAILED: &str = "failed";

/// An engine gives `probabilities` or `refused`, and may give `model`. The flock works out the rest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Answer {
    /// `None` if unsure.
    pub(super) choice: Option<String>,
    pub(super) probabilities: BTreeMap<String, f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) score: Option<f64>,
    pub(super) threshold: f64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) refused: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) model: Option<String>,
}

impl Answer {
    /// Checks what an engine gave, and draws the conclusion.
    pub(crate) fn settle(&mut self, question: &QuestionInfo, threshold: f64) -> Result<(), String> {
        let is_checklist = question.kind == QuestionKind::Checklist;
        for (option, probability) in &self.probabilities {
            if !question.options.iter().any(|(known, _)| known == option) {
                return Err(format!("{option:?} is not an option"));
            }
            if !(0.0..=1.0).contains(probability) {
                return Err(format!("`{option}` has {probability}, which is not between 0 and 1"));
            }
        }
        (self.threshold, self.choice, self.score) = (threshold, None, None);
        let missing = question.options.iter().find(|(option, _)| !self.probabilities.contains_key(*option));
        match missing {
            Some((option, _)) if !self.refused => Err(format!("`{option}` has none")),
            _ if is_checklist => {
                let ticks: Vec<_> = question.options.iter().map(|(item, _)| self.tick(item)).collect();
                let passed = !self.refused && ticks.iter().all(|tick| *tick == Some(true));
                self.choice =
                    ticks.contains(&Some(false)).then_some(FAILED).or(passed.then_some(PASSED)).map(Into::into);
                Ok(())
            }
            _ if self.refused => {
                self.probabilities.clear();
                Ok(())
            }
            _ => self.choose(question),
        }
    }

    fn choose(&mut self, question: &QuestionInfo) -> Result<(), String> {
        let total: f64 = self.probabilities.values().sum();
        if total == 0.0 {
            return Err("every option has 0".to_owned());
        }
        // Dividing by a sum that is off in its last digit would put 0.8 below a threshold of 0.8.
        if (total - 1.0).abs() > 1e-9 {
            self.probabilities.values_mut().for_each(|probability| *probability /= total);
        }
        let best = self.likeliest(question).map(|position| question.options[position].0);
        self.choice = best.filter(|best| self.of(best) >= self.threshold).map(Into::into);
        let weighted = question.options.iter().enumerate().map(|(level, (name, _))| level as f64 * self.of(name));
        self.score = (question.kind == QuestionKind::Scale).then(|| weighted.sum());
        Ok(())
    }

    pub(super) fn of(&self, option: &str) -> f64 {
        self.probabilities.get(option).copied().unwrap_or_default()
    }

    /// Of equals the first.
    pub(super) fn likeliest(&self, question: &QuestionInfo) -> Option<usize> {
        let known =
            question.options.iter().enumerate().filter_map(|(at, it)| Some((at, self.probabilities.get(it.0)?)));
        known.reduce(|best, next| if next.1 > best.1 { next } else { best }).map(|(position, _)| position)
    }

    /// The firm answer to one item of a checklist.
    fn tick(&self, item: &str) -> Option<bool> {
        let yes = *self.probabilities.get(item)?;
        if yes >= 0.5 {
            (yes >= self.threshold).then_some(true)
        } else {
            (yes + self.threshold <= 1.0).then_some(false)
        }
    }

    pub(crate) fn meets(&self, question: &QuestionInfo, test: Test) -> bool {
        let (choice, level) = (self.choice.as_deref(), self.score.map(|score| score.round() as usize));
        match test {
            Test::Is(item) if question.kind == QuestionKind::Checklist => {
                self.tick(question.options[item].0) == Some(true)
            }
            Test::Is(option) => choice == Some(question.options[option].0),
            Test::AtLeast(lowest) => level.is_some_and(|level| level >= lowest),
            Test::AtMost(highest) => level.is_some_and(|level| level <= highest),
            Test::Passed => choice == Some(PASSED),
            Test::Failed => choice == Some(FAILED),
            Test::Unsure => choice.is_none(),
            Test::Never => false,
        }
    }

    /// Such as "tech (0.93)".
    pub(crate) fn describe(&self, question: &QuestionInfo) -> String {
        let best = self.likeliest(question).filter(|_| question.kind != QuestionKind::Checklist);
        match (&self.choice, best.map(|position| question.options[position].0)) {
            (Some(choice), Some(_)) => format!("{choice} ({:.2})", self.of(choice)),
            (Some(choice), None) => choice.clone(),
            (None, _) if self.refused => "unsure (refused)".to_owned(),
            (None, Some(best)) => format!("unsure ({best} {:.2}, below {})", self.of(best), self.threshold),
            (None, None) => "unsure".to_owned(),
        }
    }
}
