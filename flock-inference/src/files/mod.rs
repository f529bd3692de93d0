//! A model's files, from a folder or from Hugging Face.

mod hub;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde_json::Value;

pub(crate) use self::hub::Hub;
use self::hub::Repository;
use crate::LocalError;
use crate::blocking::Caller;

const DRAFT_SUFFIX: &str = ".flock-incomplete";

pub(crate) struct Files<'a> {
    name: &'a str,
    /// `None` when the name is a folder.
    repository: Option<Repository>,
    caller: &'a Caller,
}

impl<'a> Files<'a> {
    pub(crate) fn open(name: &'a str, hub: &Hub, caller: &'a Caller) -> Result<Self, LocalError> {
        let repository = match name.split_once('/') {
            _ if Path::new(name).is_dir() => None,
            Some((owner, model)) if is_plain_name(owner) && is_plain_name(model) => Some(Repository::new(hub, name)),
            _ => return Err(LocalError::Name(name.to_owned())),
        };
        Ok(Self { name, repository, caller })
    }

    pub(crate) fn optional(&self, file: &str) -> Result<Option<PathBuf>, LocalError> {
        match &self.repository {
            Some(repository) => repository.file(file, self.caller),
            None => Ok(Some(Path::new(self.name).join(file)).filter(|path| path.is_file())),
        }
    }

    pub(crate) fn required(&self, file: &str) -> Result<PathBuf, LocalError> {
        self.optional(file)?.ok_or_else(|| self.missing(file))
    }

    pub(crate) fn missing(&self, file: &str) -> LocalError {
        LocalError::MissingFile { model: self.name.to_owned(), file: file.to_owned() }
    }

    /// The one safetensors file, or all the shards.
    pub(crate) fn weights(&self) -> Result<Vec<PathBuf>, LocalError> {
        if let Some(whole) = self.optional("model.safetensors")? {
            return Ok(vec![whole]);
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

/// `path` appears only once `write` has succeeded and its bytes are on disk.
pub(crate) fn write_atomically(
    path: &Path,
    write: impl FnOnce(&mut File) -> Result<(), LocalError>,
) -> Result<(), LocalError> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).map_err(LocalError::io(folder))?;
    remove_abandoned_drafts(folder);
    // Created like any other file: a temporary file's own permissions would hide a shared cache from other users.
    let draft = tempfile::Builder::new().suffix(DRAFT_SUFFIX).make_in(folder, |path| File::create_new(path));
    let mut draft = draft.map_err(LocalError::io(folder))?;
    // Where a file system has no locks, no draft is ever taken for abandoned.
    draft.as_file().lock().ok();
    write(draft.as_file_mut())?;
    draft.as_file().sync_all().map_err(LocalError::io(path))?;
    draft.persist(path).map(drop).map_err(|error| LocalError::file(path, error))
}

/// A killed process leaves its draft behind, perhaps gigabytes of it. A live writer locks its draft before it writes.
fn remove_abandoned_drafts(folder: &Path) {
    let is_abandoned = |draft: File| draft.metadata().is_ok_and(|draft| draft.len() > 0) && draft.try_lock().is_ok();
    for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        if path.to_string_lossy().ends_with(DRAFT_SUFFIX) && File::open(&path).is_ok_and(is_abandoned) {
            fs::remove_file(path).ok();
        }
    }
}

/// Whether `name` can be one step of a path or a URL and mean nothing else.
fn is_plain_name(name: &str) -> bool {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
    !name.is_empty() && !name.starts_with('.') && name.chars().all(is_plain)
}
