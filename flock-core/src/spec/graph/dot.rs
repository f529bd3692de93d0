//! Writes a graph in the DOT language of Graphviz.

use std::fmt::{self, Display, Formatter, Write};

use super::inner::Frame;
use super::{Edge, Graph, NodeKind};

pub(super) struct Dot<'a>(pub(super) &'a Graph);

impl Display for Dot<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "digraph {} {{\n    rankdir=LR", Quoted(self.0.name))?;
        write_frame(&self.0.frames(), "    ", f)?;
        for Edge { from, to, lines, dashed } in &self.0.edges {
            write!(f, "    n{from} -> n{to}")?;
            if !lines.is_empty() {
                write!(f, " [label={}{}]", Quoted(&lines.join("\n")), if *dashed { ", style=dashed" } else { "" })?;
            }
            writeln!(f)?;
        }
        writeln!(f, "}}")
    }
}

fn write_frame(frame: &Frame<'_>, indent: &str, f: &mut Formatter<'_>) -> fmt::Result {
    for (id, node) in &frame.nodes {
        let shape = match node.kind {
            NodeKind::Agent => "shape=box",
            NodeKind::Type => "shape=ellipse",
            NodeKind::Boundary => "shape=ellipse, penwidth=3",
            NodeKind::Person => "shape=hexagon",
        };
        writeln!(f, "{indent}n{id} [label={}, {shape}]", Quoted(&node.lines.join("\n")))?;
    }
    for inner in &frame.inner {
        // Graphviz draws a frame only if the name begins with `cluster`.
        writeln!(f, "{indent}subgraph cluster{} {{\n{indent}    label={}", inner.id, Quoted(inner.title))?;
        write_frame(inner, &format!("{indent}    "), f)?;
        writeln!(f, "{indent}}}")?;
    }
    Ok(())
}

/// Displays text as a quoted and escaped DOT string.
struct Quoted<'a>(&'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for character in self.0.chars() {
            match character {
                '"' | '\\' => write!(f, "\\{character}")?,
                '\n' => f.write_str("\\n")?,
                // Graphviz reads HTML entities even in a plain label.
                '&' => f.write_str("&amp;")?,
                _ if character.is_control() => f.write_char(char::REPLACEMENT_CHARACTER)?,
                _ => f.write_char(character)?,
            }
        }
        f.write_char('"')
    }
}
