//! What a server's refusals have taught about a model whose name does not tell, such as an Azure deployment.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use parking_lot::Mutex;
use serde_json::Value;

use super::Hosted;
use super::plan::Plan;
use super::wire::{Wire, ollama};
use crate::LlmError;

/// Schemas that are made for each run could add up without end.
const MAX_REFUSED_SCHEMAS: usize = 1024;
/// How often one request may ask Ollama for a larger window.
const MAX_GROWTHS: u8 = 2;
/// How providers say that a model takes no such parameter, as opposed to no such value of it.
const NOT_TAKEN: [&str; 6] = ["support", "deprecated", "unknown", "unrecognized", "not permitted", "only 1 "];
const NEEDS_RESPONSES: [&str; 4] = ["/responses", "responses api", "operationnotsupported", "operation is unsupported"];

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Adjustments {
    pub(super) wire: Option<Wire>,
    pub(super) no_temperature: bool,
    pub(super) no_top_p: bool,
    pub(super) no_seed: bool,
    pub(super) no_encrypted_reasoning: bool,
    pub(super) needs_max_completion_tokens: bool,
    /// The least context window. Ollama loads a model anew for each size, so it never shrinks.
    pub(super) window: u32,
    growths: u8,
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

    pub(super) fn note_passed(&self, plan: &Plan) {
        let mut kept = self.adjustments.lock();
        *kept = Adjustments { window: kept.window.max(plan.window.unwrap_or(0)), growths: 0, ..plan.adjustments };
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
    pub(super) fn adjust(&self, plan: &Plan, error: &LlmError) -> Option<Adjustments> {
        let mut next = plan.adjustments;
        let (status, body) = match error {
            LlmError::Http { status, body, .. } => (*status, body.to_lowercase()),
            // With no limit set, it was the window that ran out.
            LlmError::CutOff { limit: None, .. } if next.growths == 0 => return self.grow_window(plan, 4),
            _ => return None,
        };
        let has_any = |signs: &[&str]| signs.iter().any(|sign| body.contains(sign));
        let refuses = |parameter: &str| matches!(status, 400 | 422) && body.contains(parameter) && has_any(&NOT_TAKEN);
        let may_switch = self.api.is_none();
        match plan.wire {
            Wire::Ollama if may_switch && ollama::is_another_server(status, &body) => {
                next.wire = Some(Wire::ChatCompletions);
            }
            Wire::Ollama if status == 400 && body.contains("context") => return self.grow_window(plan, 2),
            Wire::ChatCompletions
                if may_switch
                    && self.provider.has_responses()
                    && matches!(status, 400 | 404)
                    && has_any(&NEEDS_RESPONSES) =>
            {
                next.wire = Some(Wire::Responses);
            }
            Wire::ChatCompletions if refuses("max_completion_tokens") => next.needs_max_completion_tokens = true,
            Wire::Responses if refuses("encrypted") => next.no_encrypted_reasoning = true,
            _ if plan.options.temperature.is_some() && refuses("temperature") => next.no_temperature = true,
            _ if plan.options.top_p.is_some() && refuses("top_p") => next.no_top_p = true,
            _ if plan.options.seed.is_some() && refuses("seed") => next.no_seed = true,
            _ => {}
        }
        (next != plan.adjustments).then_some(next)
    }

    fn grow_window(&self, plan: &Plan, factor: u32) -> Option<Adjustments> {
        let is_chosen = self.extra_body.as_ref().is_some_and(|extra| !extra["options"]["num_ctx"].is_null());
        let window = plan.window.unwrap_or(ollama::LEAST_DEFAULT_WINDOW).saturating_mul(factor);
        let growths = plan.adjustments.growths + 1;
        (plan.wire == Wire::Ollama && !is_chosen && growths <= MAX_GROWTHS).then_some(Adjustments {
            window,
            growths,
            ..plan.adjustments
        })
    }
}
