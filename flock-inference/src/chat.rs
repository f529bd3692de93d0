//! From a conversation to tokens, by the model's own chat template and tokenizer.

use std::fs;

use llguidance::toktrie::{TokRxInfo, TokTrie};
use minijinja::{Environment, ErrorKind};
use serde_json::{Value, json};
use tokenizers::{AddedToken, Tokenizer};

use crate::files::{ModelFiles, read_json};
use crate::{LocalError, Role};

/// A model's chat template and tokenizer.
pub(crate) struct ChatTokenizer {
    templates: Environment<'static>,
    tokenizer: Tokenizer,
    control_tokens: Vec<String>,
    bos_token: String,
    eos_token: String,
    max_token_bytes: usize,
}

impl ChatTokenizer {
    /// Loads the template and the tokenizer. Also returns the vocabulary, padded to the network's `vocab_size` logits.
    pub(crate) fn load(files: &ModelFiles, vocab_size: usize) -> Result<(Self, TokTrie), LocalError> {
        let config_path = files.required("tokenizer_config.json")?;
        let config = read_json(&config_path)?;
        let special_token =
            |key: &str| config[key].as_str().or(config[key]["content"].as_str()).unwrap_or("").to_owned();
        let bos_token = special_token("bos_token");
        let eos_token = special_token("eos_token");

        let template = match config["chat_template"].as_str() {
            Some(template) => template.to_owned(),
            None => {
                let path = files.optional("chat_template.jinja")?.ok_or_else(|| files.missing("chat template"))?;
                fs::read_to_string(&path).map_err(LocalError::io(&path))?
            }
        };

        let path = files.required("tokenizer.json")?;
        let mut tokenizer = Tokenizer::from_file(&path).map_err(|error| LocalError::file(&path, error))?;
        tokenizer.with_padding(None).with_truncation(None).map_err(|error| LocalError::file(&path, error))?;
        let mut token_bytes = llguidance::token_bytes_from_tokenizer_json(&read_json(&path)?)
            .map_err(|error| LocalError::file(&path, error))?;
        if token_bytes.len() > vocab_size {
            return Err(LocalError::file(&path, format!("it has more tokens than the model's {vocab_size}")));
        }
        // A network may have more logits than there are tokens. A token without bytes is never chosen.
        token_bytes.resize(vocab_size, Vec::new());
        let mut control_tokens = Vec::new();
        for (id, token) in tokenizer.get_added_tokens_decoder().into_iter().filter(|(_, token)| is_control(token)) {
            // The marker keeps it out of answers.
            if let Some(bytes) = token_bytes.get_mut(id as usize) {
                *bytes = [&[TokTrie::SPECIAL_TOKEN_MARKER], token.content.as_bytes()].concat();
            }
            control_tokens.push(token.content);
        }
        let eos_id = tokenizer.token_to_id(&eos_token);
        let eos_id = eos_id.ok_or_else(|| LocalError::file(&config_path, "it names no known `eos_token`"))?;
        let vocabulary = TokTrie::from(&TokRxInfo::new(vocab_size as u32, eos_id), &token_bytes);

        let templates = compile_template(template)?;
        let max_token_bytes = vocabulary.max_token_len().max(1);
        Ok((Self { templates, tokenizer, control_tokens, bos_token, eos_token, max_token_bytes }, vocabulary))
    }

    /// A cheap lower bound on the prompt's length, to refuse inputs that are too large to be worth tokenising.
    pub(crate) fn min_prompt_tokens(&self, turns: &[(Role, String)]) -> usize {
        turns.iter().map(|(_, text)| text.len()).sum::<usize>() / self.max_token_bytes
    }

    /// The tokens of the prompt that leads up to the assistant's next turn.
    pub(crate) fn encode_prompt(&self, turns: &[(Role, String)]) -> Result<Vec<u32>, LocalError> {
        // A control token that a turn spells out must stay plain text. So a separator, a noncharacter that no turn
        // contains, is put inside the token, and the pieces between separators are tokenised apart.
        let separator = ('\u{FDD0}'..='\u{FDEF}')
            .find(|&separator| turns.iter().all(|(_, text)| !text.contains(separator)))
            .ok_or_else(|| LocalError::Prompt("it is full of Unicode noncharacters".to_owned()))?;
        let message = |(role, text): &(Role, String)| {
            let mut content = text.clone();
            for token in &self.control_tokens {
                let (first, rest) = token.split_at(token.ceil_char_boundary(1));
                content = content.replace(token, &format!("{first}{separator}{rest}"));
            }
            json!({ "role": role, "content": content })
        };
        let context = json!({
            "messages": turns.iter().map(message).collect::<Vec<_>>(),
            "add_generation_prompt": true,
            // The answer is JSON from its first token on, so there is no room for Qwen3 to think.
            "enable_thinking": false,
            "bos_token": self.bos_token,
            "eos_token": self.eos_token,
        });
        let mut text = self.render(&context).map_err(|error| LocalError::Prompt(error.to_string()))?;
        // The template of a model that always thinks opens the block whatever it is told.
        if text.ends_with("<think>\n") {
            text.push_str("\n</think>\n\n");
        }
        let mut tokens = Vec::new();
        for piece in text.split(separator) {
            tokens.extend(self.encode(piece)?);
        }
        if tokens.is_empty() { Err(LocalError::Prompt("it is empty".to_owned())) } else { Ok(tokens) }
    }

    /// Tokenises `text` as it is, without the chat template.
    pub(crate) fn encode(&self, text: &str) -> Result<Vec<u32>, LocalError> {
        let encoded = self.tokenizer.encode_fast(text, false).map_err(|error| LocalError::Prompt(error.to_string()))?;
        Ok(encoded.get_ids().to_vec())
    }

    fn render(&self, context: &Value) -> Result<String, minijinja::Error> {
        self.templates.get_template("chat")?.render(context)
    }
}

/// Whether a token gives a conversation its structure. Qwen does not mark `<think>` or `<tool_call>` as special.
fn is_control(token: &AddedToken) -> bool {
    token.special || (token.content.starts_with('<') && token.content.ends_with('>'))
}

/// Compiles a chat template with the Jinja settings that Python's `transformers` uses.
fn compile_template(template: String) -> Result<Environment<'static>, LocalError> {
    let mut templates = Environment::new();
    templates.set_trim_blocks(true);
    templates.set_lstrip_blocks(true);
    templates.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    templates.add_function("raise_exception", |message: String| {
        Err::<String, _>(minijinja::Error::new(ErrorKind::InvalidOperation, message))
    });
    templates
        .add_template_owned("chat", template)
        .map_err(|error| LocalError::Unsupported(format!("this chat template ({error})")))?;
    Ok(templates)
}
