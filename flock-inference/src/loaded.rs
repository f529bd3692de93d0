//! A loaded model, and one call to it from prompt to answer.

use serde_json::Value;

use crate::blocking::Cancellation;
use crate::chat::Chat;
use crate::files::{Hub, ModelFiles, read_json};
use crate::grammar::{Answer, GrammarCompiler};
use crate::llama::{Config, Llama, PREFILL_CHUNK_TOKENS};
use crate::weights::Weights;
use crate::{Generated, Generation, LocalError, progress, sampling};

const DEFAULT_MAX_TOKENS: usize = 1024;

pub(crate) struct Loaded {
    pub(crate) chat: Chat,
    grammar_compiler: GrammarCompiler,
    pub(crate) network: Llama,
}

/// A request that is known to fit.
pub(crate) struct Call {
    request: Generation,
    prompt: Vec<u32>,
    answer: Answer,
}

impl Loaded {
    pub(crate) fn load(name: &str, hub: &Hub, cancellation: &Cancellation) -> Result<Self, LocalError> {
        // The small files come first, so that an unusable model is refused before its weights are downloaded.
        let files = ModelFiles::open(name, hub, cancellation)?;
        let path = files.required("config.json")?;
        let config = Config::parse(&path, &read_json(&path)?)?;
        let (chat, vocabulary) = Chat::load(&files, config.vocab_size)?;
        let weights = Weights::open(files.weights()?, &hub.cache)?;
        Ok(Self {
            chat,
            grammar_compiler: GrammarCompiler::new(vocabulary)?,
            network: Llama::load(name, config, &weights, cancellation)?,
        })
    }

    pub(crate) fn check_schema(&self, schema: &Value) -> Result<(), LocalError> {
        self.grammar_compiler.compile(schema).map(drop)
    }

    pub(crate) fn prepare(&self, request: Generation) -> Result<Call, LocalError> {
        if let Some(temperature) = request.temperature.filter(|value| !value.is_finite() || *value < 0.0) {
            return Err(LocalError::Temperature(temperature));
        }
        let grammar = self.grammar_compiler.compile(&request.schema)?;
        let (window, shortest) = (self.network.context_window(), grammar.min_tokens());
        let room_after = |input: usize| match input + shortest {
            needed if needed > window => Err(LocalError::ContextOverflow { needed, window }),
            _ => Ok(window - input),
        };
        room_after(self.chat.fewest_tokens(&request.turns))?;
        let prompt = self.chat.prompt(&request.turns)?;
        let wanted = request.max_tokens.map_or(DEFAULT_MAX_TOKENS, |limit| limit as usize);
        let limit = wanted.min(room_after(prompt.len())?);
        Ok(Call { request, prompt, answer: Answer::new(grammar, limit)? })
    }

    pub(crate) fn run(&self, call: Call, cancellation: &Cancellation) -> Result<Generated, LocalError> {
        let Call { mut request, prompt, mut answer } = call;
        let mut kv_cache = self.network.new_kv_cache();
        let mut logits = Vec::new();
        let reading = progress::steps(format!("{} is reading", request.label), prompt.len());
        for tokens in prompt.chunks(PREFILL_CHUNK_TOKENS) {
            logits = self.network.forward(tokens, &mut kv_cache, cancellation)?;
            reading.inc(tokens.len() as u64);
        }
        drop(reading);

        let writing = progress::tokens(format!("{} is writing", request.label));
        let (mut read, mut sent) = (0, 0);
        while !answer.is_finished() {
            if read < answer.tokens().len() {
                logits = self.network.forward(&answer.tokens()[read..], &mut kv_cache, cancellation)?;
                read = answer.tokens().len();
            }
            let (allowed, temperature) = (answer.allowed_tokens()?, request.temperature.unwrap_or(0.0));
            let choice = sampling::choose(&mut logits, &allowed, answer.recent_words(), temperature);
            answer.write(choice.ok_or_else(|| LocalError::Inference("no token fits the schema".to_owned()))?)?;

            cancellation.check()?;
            writing.set_position(answer.tokens().len() as u64);
            if let Some(on_token) = request.on_token.as_mut().filter(|_| sent < answer.text().len()) {
                on_token(&answer.text()[sent..]);
                sent = answer.text().len();
            }
        }
        let (input_tokens, output_tokens) = (prompt.len() as u64, answer.tokens().len() as u64);
        Ok(Generated { text: answer.text().to_owned(), input_tokens, output_tokens })
    }
}
