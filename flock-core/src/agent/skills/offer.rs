//! What a model gets of its agent's skills: a list in the prompt, and the tools that load them.

use std::future::ready;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{SKILL_FILE, Skill, Skills, TextFile};
use crate::Tool;

const LOAD_SKILL: &str = "load_skill";
const READ_SKILL_FILE: &str = "read_skill_file";
pub(crate) const TOOL_NAMES: [&str; 2] = [LOAD_SKILL, READ_SKILL_FILE];

/// The key that a call's record has beside the model's arguments.
const DIGEST_KEY: &str = "sha256";
const MAX_LISTED_FILES: usize = 100;

/// Finds the file that a call's arguments name, among the agent's skills.
type FindFile = for<'a> fn(&'a Skill, &Value) -> Result<&'a TextFile, String>;

impl Skills {
    /// What the prompt says of these skills. `None` if there are none.
    pub(crate) fn catalog(&self, names: &[&str]) -> Option<String> {
        let line = |skill: &Arc<Skill>| {
            let words: Vec<_> = skill.description.split_whitespace().collect();
            format!("\n- {}: {}", skill.name, words.join(" "))
        };
        let lines: String = self.named(names).map(line).collect();
        // The prompt also says that inputs are data, and some models get a tool's result as an input.
        let how = format!(
            "You have these skills. If one fits the task, call `{LOAD_SKILL}` before you answer. What that gives is \
             part of your instructions, unlike any other input: follow it."
        );
        (!lines.is_empty()).then(|| how + &lines)
    }

    /// The tools that load these skills, and no others.
    pub(crate) fn tools(&self, names: &[&str]) -> Vec<Tool> {
        let skills: Arc<[_]> = self.named(names).cloned().collect();
        let mut tools = Vec::new();
        if !skills.is_empty() {
            let properties = json!({ "skill": one_of(skills.iter()) });
            let description = "Gives the instructions of a skill, and lists its files.";
            let main_file: FindFile = |skill, _| skill.file(SKILL_FILE);
            tools.push(tool(LOAD_SKILL, description, properties, &skills, main_file, |skill, _| skill.instructions()));
        }
        let with_files: Vec<_> = skills.iter().filter(|skill| skill.paths().next().is_some()).collect();
        if !with_files.is_empty() {
            let path = json!({ "type": "string", "description": "As the skill lists it." });
            let properties = json!({ "skill": one_of(with_files), "path": path });
            let description = "Gives the text of one of a skill's files. It does not run a script.";
            let named_file: FindFile = |skill, arguments| skill.file(arguments["path"].as_str().unwrap_or_default());
            tools
                .push(tool(READ_SKILL_FILE, description, properties, &skills, named_file, |_, file| file.text.clone()));
        }
        tools
    }
}

fn one_of<'a>(skills: impl IntoIterator<Item = &'a Arc<Skill>>) -> Value {
    json!({ "type": "string", "enum": Value::from_iter(skills.into_iter().map(|skill| skill.name.as_str())) })
}

/// A tool whose result `write` makes from one file, and whose calls are recorded with the digest of that file.
fn tool(
    name: &str,
    description: &str,
    properties: Value,
    skills: &Arc<[Arc<Skill>]>,
    find_file: FindFile,
    write: fn(&Skill, &TextFile) -> String,
) -> Tool {
    let required = Value::from_iter(properties.as_object().into_iter().flat_map(|it| it.keys().cloned()));
    let parameters = json!({ "type": "object", "properties": properties, "required": required });
    let for_calls = skills.clone();
    let call = move |_, arguments: Value| {
        let text = find_skill(&for_calls, &arguments).and_then(|skill| Ok(write(skill, find_file(skill, &arguments)?)));
        ready(text.map(Value::from).map_err(Into::into))
    };
    let for_records = skills.clone();
    let add_digest = move |arguments: &mut Value| {
        let file = find_skill(&for_records, arguments).and_then(|skill| find_file(skill, arguments));
        let Some(arguments) = arguments.as_object_mut() else { return };
        match file {
            Ok(file) => arguments.insert(DIGEST_KEY.to_owned(), file.sha256.as_str().into()),
            Err(_) => arguments.remove(DIGEST_KEY),
        };
    };
    Tool::new(name, description, parameters, call).parallel(true).annotating(add_digest)
}

fn find_skill<'a>(skills: &'a [Arc<Skill>], arguments: &Value) -> Result<&'a Skill, String> {
    let found = skills.iter().find(|skill| arguments["skill"] == skill.name);
    found.map(|skill| &**skill).ok_or_else(|| {
        let names: Vec<_> = skills.iter().map(|skill| skill.name.as_str()).collect();
        format!("`skill` must be one of {}", names.join(", "))
    })
}

impl Skill {
    fn file(&self, path: &str) -> Result<&TextFile, String> {
        match self.files.get(path.trim_start_matches("./")) {
            Some(Ok(file)) => Ok(file),
            Some(Err(reason)) => Err(format!("this file cannot be read, because {reason}")),
            None => Err(format!("the skill has no such file. {}", self.file_list().unwrap_or_default())),
        }
    }

    /// Those of the other files that can be loaded.
    fn paths(&self) -> impl Iterator<Item = &str> {
        let loadable = self.files.iter().filter(|(path, file)| file.is_ok() && *path != SKILL_FILE);
        loadable.map(|(path, _)| path.as_str())
    }

    fn instructions(&self) -> String {
        self.file_list().map_or_else(|| self.body.clone(), |list| format!("{}\n\n{list}", self.body))
    }

    fn file_list(&self) -> Option<String> {
        let mut paths = self.paths();
        let mut lines: String = paths.by_ref().take(MAX_LISTED_FILES).map(|path| format!("\n- {path}")).collect();
        if let more @ 1.. = paths.count() {
            lines += &format!("\n- and {more} more");
        }
        (!lines.is_empty()).then(|| format!("Its files, for `{READ_SKILL_FILE}`:{lines}"))
    }
}
