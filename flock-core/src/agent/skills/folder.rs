//! Reads a folder of skills into memory, and nothing outside it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;
use sha2::{Digest, Sha256};

use super::front_matter::{self, SkillText};
use super::{SKILL_FILE, Skill, Skills, TextFile};
use crate::{BoxError, Error, Result};

/// `Llm` cuts a longer result of a tool.
const MAX_FILE_BYTES: u64 = 100_000;
const MAX_TOTAL_BYTES: usize = 64 << 20;
/// The files and folders of one skill.
const MAX_ENTRIES: usize = 2_000;
const MAX_DEPTH: usize = 16;

const LEADS_OUTSIDE: &str = "it is a link that leads outside the folder of the skills";
const LEADS_TO_HIDDEN: &str = "it is a link that leads to something hidden";

type Files = BTreeMap<String, Result<TextFile, &'static str>>;

impl Skills {
    /// Reads each skill in `folder`: the folders in it that have a `SKILL.md`, or the folder itself if it has one.
    ///
    /// All their text is read now, so a later change of a file has no effect. A link that leads outside `folder`, or
    /// to something hidden, is not followed.
    ///
    /// # Errors
    ///
    /// [`Error::File`] if the folder cannot be read or has no skill, if two skills have the same name, or if one breaks
    /// the specification or a limit.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        let folder = folder.as_ref();
        let root = folder.canonicalize().map_err(|error| unreadable(folder, error))?;
        let mut reader = FolderReader { home: root.clone(), root, bytes: 0 };
        let mut skills = Self::default();
        let candidates = if main_file_in(folder).is_some() { vec![folder.to_owned()] } else { entries(folder)? };
        for candidate in candidates.iter().filter(|path| path.is_dir()) {
            let Some(skill) = reader.skill(candidate)? else { continue };
            if skills.by_name.insert(skill.name.clone(), Arc::new(skill)).is_some() {
                return Err(unreadable(candidate, "another skill has the same name"));
            }
        }
        if skills.by_name.is_empty() {
            return Err(unreadable(folder, format!("neither it nor a folder in it has a {SKILL_FILE}")));
        }
        Ok(skills)
    }
}

struct FolderReader {
    /// Without links.
    root: PathBuf,
    /// Where the `SKILL.md` of the current skill really is. That may be a hidden folder, as in a Kubernetes volume.
    home: PathBuf,
    /// How much text has been read.
    bytes: usize,
}

impl FolderReader {
    /// `None` if the folder is no skill.
    fn skill(&mut self, folder: &Path) -> Result<Option<Skill>> {
        let Some(main_name) = main_file_in(folder) else { return Ok(None) };
        let real_folder = self.inside_root(folder).map_err(|reason| unreadable(folder, reason))?;
        let main_path = folder.join(main_name);
        self.home = self.inside_root(&main_path).map_err(|reason| unreadable(&main_path, reason))?;
        self.home.pop();
        let main = self.file(&main_path)?.map_err(|reason| unreadable(&main_path, reason))?;
        // A path such as `.` has no name of its own.
        let folder_name = folder.file_name().or(real_folder.file_name()).unwrap_or_default().to_string_lossy();
        let SkillText { name, description, body } =
            front_matter::parse(&main.text, &folder_name).map_err(|reason| unreadable(&main_path, reason))?;

        let mut files = self.other_files(folder)?;
        files.insert(SKILL_FILE.to_owned(), Ok(main));
        // Of the text and not of the bytes, so that a checkout with other line breaks has the same skill.
        let texts = files.iter().filter_map(|(path, file)| Some((path, &file.as_ref().ok()?.text)));
        let digest = sha256(json!(Vec::from_iter(texts)).to_string().as_bytes());
        Ok(Some(Skill { name, description, body, files, digest }))
    }

    fn other_files(&mut self, skill: &Path) -> Result<Files> {
        let mut files = Files::new();
        let mut count = 0;
        let mut folders = vec![(skill.to_owned(), String::new())];
        while let Some((folder, prefix)) = folders.pop() {
            if prefix.matches('/').count() > MAX_DEPTH {
                let reason = format!("its folders nest more than {MAX_DEPTH} deep, or a link in it leads in a circle");
                return Err(unreadable(skill, reason));
            }
            for path in entries(&folder)? {
                count += 1;
                if count > MAX_ENTRIES {
                    return Err(unreadable(skill, format!("it has more than {MAX_ENTRIES} files and folders")));
                }
                let name = format!("{prefix}{}", path.file_name().unwrap_or_default().to_string_lossy());
                if self.resolve(&path).is_ok_and(|real| real.is_dir()) {
                    folders.push((path, name + "/"));
                } else if !name.eq_ignore_ascii_case(SKILL_FILE) {
                    files.insert(name, self.file(&path)?);
                }
            }
        }
        Ok(files)
    }

    /// The inner error says why a model cannot have the file.
    fn file(&mut self, path: &Path) -> Result<Result<TextFile, &'static str>> {
        let real_path = match self.resolve(path) {
            Ok(real_path) if real_path.is_file() => real_path,
            Ok(_) => return Ok(Err("it is not a regular file")),
            Err(reason) => return Ok(Err(reason)),
        };
        let mut bytes = Vec::new();
        let read = File::open(real_path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
        if read.map_err(|error| unreadable(path, error))? as u64 > MAX_FILE_BYTES {
            return Ok(Err("it has more than 100,000 bytes"));
        }
        // `decode` follows a byte order mark, if there is one.
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if is_malformed || text.contains('\0') {
            return Ok(Err("it is not text in UTF-8"));
        }
        self.bytes += text.len();
        if self.bytes > MAX_TOTAL_BYTES {
            return Err(unreadable(&self.root, format!("its skills have more than {MAX_TOTAL_BYTES} bytes of text")));
        }
        Ok(Ok(TextFile { text: text.replace("\r\n", "\n").replace('\r', "\n"), sha256: sha256(&bytes) }))
    }

    /// Where `path` leads, if the current skill may have what is there.
    fn resolve(&self, path: &Path) -> Result<PathBuf, &'static str> {
        let real_path = self.inside_root(path)?;
        let shared = real_path.iter().zip(&self.home).take_while(|(one, other)| one == other).count();
        if real_path.iter().skip(shared).any(is_hidden) { Err(LEADS_TO_HIDDEN) } else { Ok(real_path) }
    }

    /// Where `path` leads, if that is inside the folder.
    fn inside_root(&self, path: &Path) -> Result<PathBuf, &'static str> {
        let real_path = path.canonicalize().map_err(|_| "it is a link that leads nowhere")?;
        if real_path.starts_with(&self.root) { Ok(real_path) } else { Err(LEADS_OUTSIDE) }
    }
}

/// The reference validator takes both spellings.
fn main_file_in(folder: &Path) -> Option<&'static str> {
    [SKILL_FILE, "skill.md"].into_iter().find(|name| folder.join(name).symlink_metadata().is_ok())
}

/// Sorted, and without hidden ones such as `.git` and `.env`.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let mut listed = listed.map_err(|error| unreadable(folder, error))?;
    listed.retain(|entry| !is_hidden(&entry.file_name()));
    listed.sort_by_cached_key(fs::DirEntry::file_name);
    Ok(listed.iter().map(fs::DirEntry::path).collect())
}

fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}

fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

fn unreadable(path: &Path, source: impl Into<BoxError>) -> Error {
    Error::File { action: "read skills from", path: path.to_owned(), source: source.into() }
}
