//! Splits a `SKILL.md`, and checks its front matter against the specification.

use serde::Deserialize;
use serde::de::IgnoredAny;
use unicode_normalization::UnicodeNormalization;

use crate::base::yaml;

const MAX_NAME_CHARS: usize = 64;
const MAX_DESCRIPTION_CHARS: usize = 1024;
const MAX_COMPATIBILITY_CHARS: usize = 500;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FrontMatter {
    name: Option<String>,
    description: Option<String>,
    compatibility: Option<String>,
    #[serde(rename = "license")]
    _license: Option<IgnoredAny>,
    #[serde(rename = "metadata")]
    _metadata: Option<IgnoredAny>,
    #[serde(rename = "allowed-tools")]
    _allowed_tools: Option<IgnoredAny>,
}

pub(super) struct SkillText {
    pub(super) name: String,
    pub(super) description: String,
    pub(super) body: String,
}

/// `text` has `\n` for its line breaks.
pub(super) fn parse(text: &str, folder_name: &str) -> Result<SkillText, String> {
    let (front_matter, body) = split(text)?;
    // With the empty line, an error has the line numbers of the file.
    let FrontMatter { name, description, compatibility, .. } =
        yaml::parse(&format!("\n{front_matter}")).map_err(|error| invalid_yaml(&error))?;
    // A file system may spell an accent in another way than an editor does.
    let name: String = required("name", name)?.trim().nfkc().collect();
    check_name(&name, &folder_name.nfkc().collect::<String>())?;
    let description = required("description", description)?;
    check_length("description", &description, MAX_DESCRIPTION_CHARS)?;
    check_length("compatibility", &compatibility.unwrap_or_default(), MAX_COMPATIBILITY_CHARS)?;
    Ok(SkillText { name, description: description.trim().to_owned(), body: body.trim().to_owned() })
}

fn split(text: &str) -> Result<(String, String), &'static str> {
    let is_fence = |line: &str| line.trim_end() == "---";
    let mut lines = text.split_inclusive('\n');
    if !lines.next().is_some_and(is_fence) {
        return Err("its first line must be `---`, followed by its `name` and `description`");
    }
    let length = lines.clone().position(is_fence).ok_or("its front matter does not end with a line of `---`")?;
    let front_matter = lines.by_ref().take(length).collect();
    Ok((front_matter, lines.skip(1).collect()))
}

fn invalid_yaml(error: &str) -> String {
    // The commonest mistake, which some other programs overlook.
    let hint = if error.contains("mapping values") { "; put a text that has a colon in quotes" } else { "" };
    format!("its front matter is invalid: {error}{hint}")
}

fn required(field: &str, value: Option<String>) -> Result<String, String> {
    value.filter(|value| !value.trim().is_empty()).ok_or_else(|| format!("its front matter needs a `{field}`"))
}

fn check_length(field: &str, value: &str, max: usize) -> Result<(), String> {
    let length = value.chars().count();
    if length > max { Err(format!("its `{field}` has {length} characters, and may have {max}")) } else { Ok(()) }
}

fn check_name(name: &str, folder_name: &str) -> Result<(), String> {
    check_length("name", name, MAX_NAME_CHARS)?;
    let is_word = |word: &str| !word.is_empty() && word.chars().all(char::is_alphanumeric);
    if name != name.to_lowercase() || !name.split('-').all(is_word) {
        return Err(format!("its name {name:?} must be lower-case letters and digits, with single hyphens between"));
    }
    if name != folder_name {
        return Err(format!("its name {name:?} must be that of its folder, {folder_name:?}"));
    }
    Ok(())
}
