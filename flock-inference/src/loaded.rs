//! A loaded model, and generation with it: validation, prefill and the decode loop.

use serde_json::Value;

use crate::blocking::Cancellation;
use crate::chat::ChatTokenizer;
use crate::files::{Hub, ModelFiles, read_json};
use crate::grammar::{Answer, GrammarCompiler};
use crate::network::{Config, Network};
use crate::prefill::Prefill;
use crate::prefix_cache::PrefixCache;
use crate::sampling::Sampler;
use crate::weights::Weights;
use crate::{Generated, Generation, LocalError, progress};

const DEFAULT_MAX_TOKENS: usize = 1024;

pub(crate) struct LoadedModel {
    pub(crate) chat: ChatTokenizer,
    grammar_compiler: GrammarCompiler,
    pub(crate) network: Network,
}

/// A request with its prompt tokenised and its schema compiled, known to fit the context window.
pub(crate) struct PreparedGeneration {
    request: Generation,
    prompt: Vec<u32>,
    answer: Answer,
}

impl LoadedModel {
    pub(crate) fn load(name: &str, hub: &Hub, cancellation: &Cancellation) -> Result<Self, LocalError> {
        // The small files come first, so that an unusable model is refused before its weights are downloaded.
        let files = ModelFiles::open(name, hub, cancellation)?;
        let path = files.required("config.json")?;
        let config = Config::parse(&path, &read_json(&path)?)?;
        let (chat, vocabulary) = ChatTokenizer::load(&files, config.vocab_size)?;
        let weights = Weights::open(files.weights()?, &hub.cache)?;
        Ok(Self {
            chat,
            grammar_compiler: GrammarCompiler::new(vocabulary)?,
            network: Network::load(name, config, &weights, cancellation)?,
        })
    }

    pub(crate) fn check_schema(&self, schema: &Value) -> Result<(), LocalError> {
        self.grammar_compiler.compile(schema).map(drop)
    }

    pub(crate) fn prepare(&self, request: Generation) -> Result<PreparedGeneration, LocalError> {
        if let Some(temperature) = request.temperature.filter(|value| !value.is_finite() || *value < 0.0) {
            return Err(LocalError::Temperature(temperature));
        }
        let grammar = self.grammar_compiler.compile(&request.schema)?;
        let window = self.network.context_window();
        let shortest_answer = grammar.min_tokens();
        let check_fits = |prompt_tokens: usize| {
            let needed = prompt_tokens + shortest_answer;
            if needed > window { Err(LocalError::ContextOverflow { needed, window }) } else { Ok(()) }
        };
        check_fits(self.chat.min_prompt_tokens(&request.turns))?;
        let prompt = self.chat.encode_prompt(&request.turns)?;
        check_fits(prompt.len())?;
        let max_tokens = request.max_tokens.map_or(DEFAULT_MAX_TOKENS, |limit| limit as usize);
        let limit = max_tokens.min(window - prompt.len());
        Ok(PreparedGeneration { request, prompt, answer: Answer::new(grammar, limit)? })
    }

    pub(crate) fn generate(
        &self,
        prepared: PreparedGeneration,
        prefixes: &mut PrefixCache,
        scope: Option<&str>,
        cancellation: &Cancellation,
    ) -> Result<Generated, LocalError> {
        let PreparedGeneration { mut request, prompt, mut answer } = prepared;
        let mut kv_cache = self.network.new_kv_cache();
        let mut prefill = Prefill { network: &self.network, prefixes, scope, label: &request.label, cancellation };
        let prefilled = prefill.read(&[&prompt], &mut kv_cache)?;
        let mut logits = self.network.logits(&prefilled.states[0])?;

        let decode_bar = progress::tokens(format!("{} is writing", request.label));
        let mut sampler = Sampler::new(request.temperature, request.top_p, request.seed);
        let mut evaluated_tokens = 0;
        let mut streamed_bytes = 0;
        while !answer.is_finished() {
            if evaluated_tokens < answer.tokens().len() {
                logits = self.network.forward(&answer.tokens()[evaluated_tokens..], &mut kv_cache, cancellation)?;
                evaluated_tokens = answer.tokens().len();
            }
            let allowed = answer.allowed_tokens()?;
            let choice = sampler
                .sample(&mut logits, &allowed, answer.recent_words())
                .ok_or_else(|| LocalError::Inference("no token fits the schema".to_owned()))?;
            answer.write(choice)?;

            cancellation.check()?;
            decode_bar.set_position(answer.tokens().len() as u64);
            if let Some(on_token) = &mut request.on_token
                && streamed_bytes < answer.text().len()
            {
                on_token(&answer.text()[streamed_bytes..]);
                streamed_bytes = answer.text().len();
            }
        }
        Ok(Generated {
            text: answer.text().to_owned(),
            input_tokens: prompt.len() as u64,
            cached_tokens: prefilled.cached_tokens as u64,
            output_tokens: answer.tokens().len() as u64,
        })
    }
}
