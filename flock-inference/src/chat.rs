//! From a conversation to tokens, by the model's own chat template and tokenizer.

use std::fs;

use llguidance::toktrie::{TokRxInfo, TokTrie};
use minijinja::{Environment, ErrorKind};
use serde_json::{Value, json};
use tokenizers::Tokenizer;

use crate::files::{ModelFiles, read_json};
use crate::{LocalError, Role};

pub(crate) struct Chat {
    templates: Environment<'static>,
    tokenizer: Tokenizer,
    special_tokens: Vec<String>,
    begin: String,
    end: String,
    longest_token: usize,
}

impl Chat {
    /// Also gives the vocabulary, sized to the network's `vocab_size` logits.
    pub(crate) fn load(files: &ModelFiles, vocab_size: usize) -> Result<(Self, TokTrie), LocalError> {
        let settings_path = files.required("tokenizer_config.json")?;
        let settings = read_json(&settings_path)?;
        let token = |key: &str| settings[key].as_str().or(settings[key]["content"].as_str()).unwrap_or("").to_owned();
        let (begin, end) = (token("bos_token"), token("eos_token"));

        let template = match settings["chat_template"].as_str() {
            Some(template) => template.to_owned(),
            None => {
                let path = files.optional("chat_template.jinja")?.ok_or_else(|| files.missing("chat template"))?;
                fs::read_to_string(&path).map_err(LocalError::io(&path))?
            }
        };

        let path = files.required("tokenizer.json")?;
        let mut tokenizer = Tokenizer::from_file(&path).map_err(|error| LocalError::file(&path, error))?;
        tokenizer.with_padding(None).with_truncation(None).map_err(|error| LocalError::file(&path, error))?;
        let mut words = llguidance::token_bytes_from_tokenizer_json(&read_json(&path)?)
            .map_err(|error| LocalError::file(&path, error))?;
        if words.len() > vocab_size {
            return Err(LocalError::file(&path, format!("it has more tokens than the model's {vocab_size}")));
        }
        words.resize(vocab_size, Vec::new());
        let end_id = tokenizer.token_to_id(&end);
        let end_id = end_id.ok_or_else(|| LocalError::file(&settings_path, "it names no known `eos_token`"))?;
        let vocabulary = TokTrie::from(&TokRxInfo::new(vocab_size as u32, end_id), &words);

        let added = tokenizer.get_added_tokens_decoder().into_values();
        let special_tokens = added.filter(|token| token.special).map(|token| token.content).collect();
        let (templates, longest_token) = (compile(template)?, vocabulary.max_token_len().max(1));
        Ok((Self { templates, tokenizer, special_tokens, begin, end, longest_token }, vocabulary))
    }

    /// A lower bound that costs nothing, for inputs too large to be worth tokenising.
    pub(crate) fn fewest_tokens(&self, turns: &[(Role, String)]) -> usize {
        turns.iter().map(|(_, text)| text.len()).sum::<usize>() / self.longest_token
    }

    /// The prompt that leads up to the assistant's next turn.
    pub(crate) fn prompt(&self, turns: &[(Role, String)]) -> Result<Vec<u32>, LocalError> {
        // A special token that a turn spells out is cut in two, and the pieces are tokenised apart, so it stays text.
        let cut = ('\u{FDD0}'..='\u{FDEF}').find(|&cut| turns.iter().all(|(_, text)| !text.contains(cut)));
        let cut = cut.ok_or_else(|| LocalError::Prompt("it is full of Unicode noncharacters".to_owned()))?;
        let message = |(role, text): &(Role, String)| {
            let content = self.special_tokens.iter().fold(text.clone(), |text, token| {
                let (first, rest) = token.split_at(token.ceil_char_boundary(1));
                text.replace(token, &format!("{first}{cut}{rest}"))
            });
            json!({ "role": role, "content": content })
        };
        let context = json!({
            "messages": turns.iter().map(message).collect::<Vec<_>>(),
            "add_generation_prompt": true,
            "bos_token": self.begin,
            "eos_token": self.end,
        });
        let text = self.render(&context).map_err(|error| LocalError::Prompt(error.to_string()))?;
        let mut tokens = Vec::new();
        for piece in text.split(cut) {
            tokens.extend(self.tokens(piece)?);
        }
        if tokens.is_empty() { Err(LocalError::Prompt("it is empty".to_owned())) } else { Ok(tokens) }
    }

    pub(crate) fn tokens(&self, text: &str) -> Result<Vec<u32>, LocalError> {
        let encoded = self.tokenizer.encode_fast(text, false).map_err(|error| LocalError::Prompt(error.to_string()))?;
        Ok(encoded.get_ids().to_vec())
    }

    fn render(&self, context: &Value) -> Result<String, minijinja::Error> {
        self.templates.get_template("chat")?.render(context)
    }
}

/// Sets Jinja up as the templates' authors had it in Python.
fn compile(template: String) -> Result<Environment<'static>, LocalError> {
    let mut templates = Environment::new();
    templates.set_trim_blocks(true);
    templates.set_lstrip_blocks(true);
    templates.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    templates.add_function("raise_exception", |message: String| {
        Err::<String, _>(minijinja::Error::new(ErrorKind::InvalidOperation, message))
    });
    let added = templates.add_template_owned("chat", template);
    added.map_err(|error| LocalError::Unsupported(format!("this chat template ({error})")))?;
    Ok(templates)
}
