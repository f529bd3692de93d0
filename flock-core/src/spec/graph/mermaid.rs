//! Writes a graph as a Mermaid flowchart.

use std::fmt::{self, Display, Formatter, Write};

use super::inner::Frame;
use super::{Edge, Graph, NodeKind};

pub(super) struct Mermaid<'a>(pub(super) &'a Graph);

impl Display for Mermaid<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "flowchart LR")?;
        write_frame(&self.0.frames(), "    ", f)?;
        for Edge { from, to, lines, dashed } in &self.0.edges {
            write!(f, "    n{from} {}", if *dashed { "-.->" } else { "-->" })?;
            if !lines.is_empty() {
                write!(f, "|{}|", Quoted(lines))?;
            }
            writeln!(f, " n{to}")?;
        }
        writeln!(f, "    classDef boundary stroke-width:3px")
    }
}

fn write_frame(frame: &Frame<'_>, indent: &str, f: &mut Formatter<'_>) -> fmt::Result {
    for (id, node) in &frame.nodes {
        let label = Quoted(&node.lines);
        match node.kind {
            NodeKind::Agent => writeln!(f, "{indent}n{id}[{label}]")?,
            NodeKind::Type => writeln!(f, "{indent}n{id}([{label}])")?,
            NodeKind::Boundary => writeln!(f, "{indent}n{id}([{label}]):::boundary")?,
            NodeKind::Person => writeln!(f, "{indent}n{id}{{{{{label}}}}}")?,
        }
    }
    for inner in &frame.inner {
        writeln!(f, "{indent}subgraph s{}[{}]", inner.id, Quoted(&[inner.title.to_owned()]))?;
        write_frame(inner, &format!("{indent}    "), f)?;
        writeln!(f, "{indent}end")?;
    }
    Ok(())
}

/// Displays lines as one quoted and escaped Mermaid label.
struct Quoted<'a>(&'a [String]);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for (nth, line) in self.0.iter().enumerate() {
            if nth > 0 {
                f.write_str("<br>")?;
            }
            escape(line, f)?;
        }
        f.write_char('"')
    }
}

/// Mermaid reads HTML, Markdown, icons and formulas in a label, so all but the plainest text becomes entity codes.
fn escape(text: &str, f: &mut Formatter<'_>) -> fmt::Result {
    for (at, character) in text.char_indices() {
        let before = &text[..at];
        let plain = match character {
            // Mermaid takes any line with `direction LR` in it for that statement, quoted or not.
            ' ' => !before.is_empty() && !before.ends_with("direction"),
            '_' | '-' => before.ends_with(char::is_alphanumeric),
            _ => character.is_alphanumeric() || character == ',',
        };
        if plain { f.write_char(character)? } else { write!(f, "#{};", u32::from(character))? }
    }
    Ok(())
}
