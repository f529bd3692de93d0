//! What a server's refusals have taught about a model whose name does not tell, such as an Azure deployment.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use parking_lot::Mutex;
use serde_json::Value;

use super::Hosted;
use super::plan::Plan;
use super::wire::{Wire, ollama};
use crate::LlmError;
use crate::chat::Chat;
use crate::options::ReasoningEffort;

/// Schemas that are made for each run could add up without end.
const MAX_REFUSED_SCHEMAS: usize = 1024;
/// How often one request may ask Ollama for a larger window.
const MAX_GROWTHS: u8 = 2;
/// How providers say that a model takes no such parameter, as opposed to no such value of it.
const NOT_TAKEN: [&str; 6] = ["support", "deprecated", "unknown", "unrecognized", "not permitted", "only 1 "];
const NO_SUCH_VALUE: [&str; 4] = ["support", "one of", "is invalid", "invalid value"];
/// llama.cpp answers Ollama's path in OpenAI's format, and LM Studio with an error under status 200.
const NOT_OLLAMA: [&str; 2] = ["\"choices\"", "unexpected endpoint"];
const NEEDS_RESPONSES: [&str; 4] = ["/responses", "responses api", "operationnotsupported", "operation is unsupported"];

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Adjustments {
    pub(super) wire: Option<Wire>,
    pub(super) no_temperature: bool,
    pub(super) no_top_p: bool,
    pub(super) no_seed: bool,
    pub(super) no_encrypted_reasoning: bool,
    pub(super) no_cache_options: bool,
    pub(super) needs_max_completion_tokens: bool,
    pub(super) needs_long_replies: bool,
    /// A bit for each [`ReasoningEffort`].
    refused_efforts: u8,
    /// The least context window. Ollama loads a model anew for each size, so it never shrinks.
    pub(super) window: u32,
    growths: u8,
}

impl Adjustments {
    /// The first effort that has not been refused, on the way to `High`, which every model that reasons takes.
    pub(super) fn effort_for(self, wanted: ReasoningEffort) -> ReasoningEffort {
        use ReasoningEffort::{High, Low, Max, Medium, Minimal, Off, XHigh};
        let below = [Off, Minimal, Low, Medium].into_iter().filter(|effort| *effort >= wanted);
        let above = [Max, XHigh].into_iter().filter(|effort| *effort <= wanted);
        below.chain(above).find(|effort| self.refused_efforts & bit(*effort) == 0).unwrap_or(High)
    }
}

fn bit(effort: ReasoningEffort) -> u8 {
    1 << effort as u8
}

/// It keeps only what a request has then passed with.
#[derive(Default)]
pub(crate) struct Learned {
    adjustments: Mutex<Adjustments>,
    refused_schemas: Mutex<HashSet<u64>>,
    hasher: RandomState,
    warned: Mutex<HashSet<&'static str>>,
}

impl Learned {
    pub(super) fn adjustments(&self) -> Adjustments {
        *self.adjustments.lock()
    }

    /// A request that passed as it `began` must not undo what another has learned meanwhile.
    pub(super) fn note_passed(&self, plan: &Plan, began: Adjustments) {
        let mut kept = self.adjustments.lock();
        let newest = if plan.adjustments == began { *kept } else { plan.adjustments };
        *kept = Adjustments { window: kept.window.max(plan.window.unwrap_or(0)), growths: 0, ..newest };
    }

    pub(crate) fn has_refused(&self, schema: &Value) -> bool {
        let refused = self.refused_schemas.lock();
        !refused.is_empty() && refused.contains(&self.hasher.hash_one(schema))
    }

    pub(crate) fn note_refused(&self, schema: &Value) {
        let mut refused = self.refused_schemas.lock();
        if refused.len() < MAX_REFUSED_SCHEMAS {
            refused.insert(self.hasher.hash_one(schema));
        }
    }

    pub(super) fn is_first_warning(&self, option: &'static str) -> bool {
        self.warned.lock().insert(option)
    }
}

impl Hosted {
    /// What to change so that the request may pass, if the error names something.
    pub(super) fn adjust(&self, chat: &Chat, plan: &Plan, error: &LlmError) -> Option<Adjustments> {
        let next = match error {
            LlmError::Http { status, body, .. } => self.after_refusal(plan, *status, &body.to_lowercase()),
            LlmError::CutOff { input_tokens, output_tokens, .. } if chat.options.max_tokens.is_none() => {
                self.after_cut_off(chat, plan, input_tokens.unwrap_or(0), output_tokens.unwrap_or(0))
            }
            _ => plan.adjustments,
        };
        (next != plan.adjustments).then_some(next)
    }

    fn after_refusal(&self, plan: &Plan, status: u16, body: &str) -> Adjustments {
        let has_any = |signs: &[&str]| signs.iter().any(|sign| body.contains(sign));
        let refuses = |parameter: &str| matches!(status, 400 | 422) && body.contains(parameter) && has_any(&NOT_TAKEN);
        let lacks_endpoint = matches!(status, 404 | 405) && !has_any(&["model", "deployment"]);
        let wants_responses = matches!(status, 400 | 404) && self.provider.has_responses() && has_any(&NEEDS_RESPONSES);
        let refuses_effort = status == 400 && has_any(&["effort", "thinking"]) && has_any(&NO_SUCH_VALUE);
        let may_switch = self.api.is_none() && plan.adjustments.wire.is_none();
        let mut next = plan.adjustments;
        match (plan.wire, plan.options.effort) {
            (Wire::Ollama | Wire::Responses, _) if may_switch && lacks_endpoint => {
                next.wire = Some(Wire::ChatCompletions);
            }
            (Wire::Ollama, _) if may_switch && status == 200 && has_any(&NOT_OLLAMA) => {
                next.wire = Some(Wire::ChatCompletions);
            }
            (Wire::Ollama, _) if status == 400 && body.contains("context") => return self.with_window(plan, 2, 0),
            (Wire::ChatCompletions, _) if may_switch && wants_responses => next.wire = Some(Wire::Responses),
            (Wire::ChatCompletions, _) if refuses("max_completion_tokens") => next.needs_max_completion_tokens = true,
            (Wire::Responses, _) if refuses("encrypted") => next.no_encrypted_reasoning = true,
            _ if refuses("prompt_cache_") => next.no_cache_options = true,
            _ if plan.options.temperature.is_some() && refuses("temperature") => next.no_temperature = true,
            _ if plan.options.top_p.is_some() && refuses("top_p") => next.no_top_p = true,
            _ if plan.options.seed.is_some() && refuses("seed") => next.no_seed = true,
            (_, Some(effort)) if refuses_effort && effort != ReasoningEffort::High => {
                next.refused_efforts |= bit(effort);
            }
            _ => {}
        }
        next
    }

    /// The limit that was reached is not the user's, so it may be raised, once.
    fn after_cut_off(&self, chat: &Chat, plan: &Plan, input: u64, output: u64) -> Adjustments {
        if plan.wire == Wire::Ollama && plan.adjustments.growths == 0 {
            // The server's own window may have been larger than any that was asked for.
            return self.with_window(plan, 4, (input + output).next_power_of_two() * 2);
        }
        let longer = Adjustments { needs_long_replies: true, ..plan.adjustments };
        let was_reached = plan.options.max_tokens.is_some_and(|limit| output >= limit.into());
        let has_more = self.plan(chat, longer).is_ok_and(|next| next.options.max_tokens > plan.options.max_tokens);
        if was_reached && has_more { longer } else { plan.adjustments }
    }

    fn with_window(&self, plan: &Plan, factor: u32, least: u64) -> Adjustments {
        let is_chosen = self.extra_body.as_ref().is_some_and(|extra| !extra["options"]["num_ctx"].is_null());
        if is_chosen || plan.adjustments.growths == MAX_GROWTHS {
            return plan.adjustments;
        }
        let window = plan.window.unwrap_or(ollama::LEAST_DEFAULT_WINDOW).saturating_mul(factor);
        let window = window.max(least.try_into().unwrap_or(0));
        Adjustments { window, growths: plan.adjustments.growths + 1, ..plan.adjustments }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::options::Options;

    #[test]
    fn a_request_that_passes_unchanged_keeps_what_another_has_learned_meanwhile() {
        let (learned, began) = (Learned::default(), Adjustments::default());
        let plan = |adjustments| Plan {
            wire: Wire::ChatCompletions,
            options: Options::default(),
            streams: false,
            marks_cache: false,
            window: None,
            adjustments,
        };
        learned.note_passed(&plan(Adjustments { no_seed: true, ..began }), began);
        learned.note_passed(&plan(began), began);
        assert!(learned.adjustments().no_seed);
    }
}
