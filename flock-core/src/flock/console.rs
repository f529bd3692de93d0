//! Shows a flock's progress as text.

use std::fmt;
use std::io::Write;

use parking_lot::Mutex;
use serde_json::Value;

use super::FlockComponent;
use crate::data::lineage::Lineage;
use crate::data::record::RunRecord;
use crate::{AnyArtifact, Ctx, Flock, Visibility};

const MAX_LINE_CHARS: usize = 400;
/// How many lines of one artifact are shown.
const MAX_LINES: usize = 40;

/// A [`FlockComponent`] that prints each run and each artifact, by default to standard error.
///
/// It shows the contents of public artifacts only, cut to 40 lines of 400 characters.
#[must_use]
pub struct Console {
    out: Mutex<Box<dyn Write + Send>>,
    shows_restricted: bool,
}

impl Console {
    /// Prints to standard error.
    pub fn new() -> Self {
        Self::to(std::io::stderr())
    }

    /// Prints to `out`.
    pub fn to(out: impl Write + Send + 'static) -> Self {
        Self { out: Mutex::new(Box::new(out)), shows_restricted: false }
    }

    /// Also shows the contents of artifacts that are not public, and the errors of runs on them.
    pub fn show_restricted(self, show: bool) -> Self {
        Self { shows_restricted: show, ..self }
    }

    fn shows(&self, visibility: &Visibility) -> bool {
        self.shows_restricted || *visibility == Visibility::Public
    }

    /// Prints the lines as one block, with the end of the outermost cascade's id in the margin of the first. Those of
    /// an inner workflow are indented.
    fn print(&self, lineage: &Lineage, lines: &[String]) {
        let indent = "  ".repeat(lineage.enclosing().len());
        // The end of a generated id is its random part.
        let id = lineage.outermost().to_string();
        let short_id = &id[id.ceil_char_boundary(id.len().saturating_sub(8))..];
        let omitted = (lines.len() > MAX_LINES).then(|| format!("  … {} more lines", lines.len() - MAX_LINES));
        let mut text = String::new();
        for (index, line) in lines.iter().take(MAX_LINES).chain(&omitted).enumerate() {
            let margin = if index == 0 { short_id } else { "" };
            text += &sanitized_line(&format!("{margin:8}  {indent}{line}"));
        }
        // Progress output is not worth failing for, as when a pipe has closed.
        _ = self.out.lock().write_all(text.as_bytes());
    }
}

impl Default for Console {
    fn default() -> Self {
        Self::new()
    }
}

impl FlockComponent for Console {
    async fn artifact_published(&self, _: &Flock, artifact: &AnyArtifact) {
        let mut heading = format!("{} from {}", artifact.type_name(), artifact.produced_by());
        if *artifact.visibility() != Visibility::Public {
            heading = format!("{heading} ({})", artifact.visibility());
        }
        let mut lines = vec![heading];
        if self.shows(artifact.visibility())
            && let Ok(json) = artifact.to_json_with_files(&mut Vec::new(), &mut Vec::new())
        {
            outline("", &json, 1, &mut lines);
        }
        self.print(&artifact.header().lineage, &lines);
    }

    async fn run_scheduled(&self, _: &Flock, run: &Ctx) {
        let mut types: Vec<_> = run.inputs().iter().map(AnyArtifact::type_name).collect();
        types.dedup();
        self.print(&run.run.lineage, &[format!("▶ {} on {}", run.agent(), types.join(", "))]);
    }

    async fn run_finished(&self, _: &Flock, run: &RunRecord) {
        let seconds = run.finished_at.since(run.started_at).as_secs_f64();
        let usage = if run.usage().calls() == 0 { String::new() } else { format!(", {}", run.usage()) };
        let fallback = run.fallback().map(|it| format!(", by its fallback {}", it.agent())).unwrap_or_default();
        let line = match run.failure() {
            None => format!("✓ {} in {seconds:.2} s{usage}{fallback}", run.agent()),
            Some(failure) if self.shows(run.visibility()) => format!("✗ {failure}"),
            Some(_) => format!("✗ {} failed", run.agent()),
        };
        self.print(&run.lineage, &[line]);
    }
}

/// Adds a value to `lines` as an indented list. `label` is `name: `, `- ` or empty.
fn outline(label: &str, value: &Value, depth: usize, lines: &mut Vec<String>) {
    let indent = "  ".repeat(depth);
    let children: Vec<(String, Value)> = match value {
        Value::Object(fields) => fields.iter().map(|(name, field)| (format!("{name}: "), field.clone())).collect(),
        Value::Array(items) => items.iter().map(|item| ("- ".to_owned(), item.clone())).collect(),
        Value::String(text) if text.contains('\n') => text.lines().map(|line| (String::new(), line.into())).collect(),
        Value::String(text) => {
            lines.push(format!("{indent}{label}{text}"));
            return;
        }
        _ => Vec::new(),
    };
    if children.is_empty() {
        lines.push(format!("{indent}{label}{value}"));
        return;
    }
    let mut child_depth = depth;
    if !label.is_empty() {
        lines.push(format!("{indent}{}", label.trim_end()));
        child_depth += 1;
    }
    for (child_label, child) in &children {
        outline(child_label, child, child_depth, lines);
    }
}

/// Truncates a line, ends it with a newline, and blanks its control characters, which a terminal would act on.
fn sanitized_line(line: &str) -> String {
    let mut characters = line.chars().map(|c| if c.is_control() { ' ' } else { c });
    let shown: String = characters.by_ref().take(MAX_LINE_CHARS).collect();
    format!("{shown}{}\n", if characters.next().is_some() { "…" } else { "" })
}

impl fmt::Debug for Console {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Console").finish_non_exhaustive()
    }
}
