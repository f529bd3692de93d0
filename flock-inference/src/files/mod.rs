//! A model's files, from a folder or from Hugging Face.

mod atomic;
mod cache;
mod checksum;
mod client;
mod hub;
mod policy;
mod redirect;
mod retry;
mod settings;
#[cfg(test)]
mod tests;
mod transfer;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

pub(crate) use self::atomic::write_atomically;
use self::hub::Repository;
pub(crate) use self::settings::Hub;
use crate::LocalError;
use crate::blocking::Cancellation;

/// Finds the files of one model, and downloads those that are not cached.
pub(crate) struct ModelFiles<'a> {
    name: &'a str,
    /// `None` when the name is a folder.
    repository: Option<Repository>,
    cancellation: &'a Cancellation,
}

impl<'a> ModelFiles<'a> {
    pub(crate) fn open(name: &'a str, hub: &Hub, cancellation: &'a Cancellation) -> Result<Self, LocalError> {
        let repository = if Path::new(name).is_dir() {
            None
        } else if name.split_once('/').is_some_and(|(owner, model)| is_plain_name(owner) && is_plain_name(model)) {
            Some(Repository::new(hub, name))
        } else {
            return Err(LocalError::Name(name.to_owned()));
        };
        Ok(Self { name, repository, cancellation })
    }

    /// The local path of `file`, or `None` if the model has no such file.
    pub(crate) fn optional(&self, file: &str) -> Result<Option<PathBuf>, LocalError> {
        match &self.repository {
            Some(repository) => repository.file(file, self.cancellation),
            None => Ok(Some(Path::new(self.name).join(file)).filter(|path| path.is_file())),
        }
    }

    pub(crate) fn required(&self, file: &str) -> Result<PathBuf, LocalError> {
        self.optional(file)?.ok_or_else(|| self.missing(file))
    }

    pub(crate) fn missing(&self, file: &str) -> LocalError {
        LocalError::MissingFile { model: self.name.to_owned(), file: file.to_owned() }
    }

    /// The paths of the model's single safetensors file, or of all its shards.
    pub(crate) fn weights(&self) -> Result<Vec<PathBuf>, LocalError> {
        // A tool that fetches a whole repository records no absences. Offline, a cached index has to stand for one.
        let is_unavailable = |file| self.repository.as_ref().is_some_and(|hub| hub.is_unavailable_offline(file));
        let has_only_shards = is_unavailable("model.safetensors") && !is_unavailable("model.safetensors.index.json");
        if !has_only_shards && let Some(single_file) = self.optional("model.safetensors")? {
            return Ok(vec![single_file]);
        }
        let index = self.optional("model.safetensors.index.json")?.ok_or_else(|| self.missing("model.safetensors"))?;
        let json = read_json(&index)?;
        let shards = json["weight_map"].as_object().and_then(|tensors| {
            let shards = tensors.values().map(|shard| shard.as_str().filter(|shard| is_plain_name(shard)));
            shards.collect::<Option<BTreeSet<_>>>()
        });
        let shards = shards.ok_or_else(|| LocalError::file(&index, "its `weight_map` must name files beside it"))?;
        shards.into_iter().map(|shard| self.required(shard)).collect()
    }
}

pub(crate) fn read_json(path: &Path) -> Result<Value, LocalError> {
    let bytes = fs::read(path).map_err(LocalError::io(path))?;
    serde_json::from_slice(&bytes).map_err(|error| LocalError::file(path, error))
}

/// Whether `name` is safe as one segment of a path or a URL.
fn is_plain_name(name: &str) -> bool {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "-_.".contains(character);
    !name.is_empty() && !name.starts_with('.') && name.chars().all(is_plain)
}
