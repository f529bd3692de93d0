//! Reads and writes a definition as TOML.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde_json::{Map, Number, Value};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::Definition;
use super::cursor::child_pointer;
use crate::{BoxError, Error, Result};

const MAX_BYTES: u64 = 4 << 20;

impl Definition {
    /// Reads a TOML file of up to 4 MiB.
    ///
    /// # Errors
    ///
    /// [`Error::File`] if the file cannot be read, is too large or is not UTF-8, and [`Error::Build`] if it is not
    /// TOML.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let unreadable = |source: BoxError| Error::File { action: "read", path: path.to_owned(), source };
        let mut bytes = Vec::new();
        let file = File::open(path).map_err(|error| unreadable(error.into()))?;
        let size = file.take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(|error| unreadable(error.into()))?;
        if size as u64 > MAX_BYTES {
            return Err(unreadable(format!("it has more than {MAX_BYTES} bytes").into()));
        }
        // `decode` follows a byte order mark, if there is one.
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if is_malformed {
            return Err(unreadable("it is not UTF-8; save it as that".into()));
        }
        let folder = path.parent().unwrap_or(path).to_owned();
        Ok(Self { folder, file: Some(path.to_owned()), ..Self::parse(&text, format!("{}:", path.display()))? })
    }

    /// Reads the text of a TOML file.
    ///
    /// # Errors
    ///
    /// [`Error::Build`], with the line, if the text is not TOML. What it says is checked by [`builder`](Self::builder).
    pub fn from_toml(text: &str) -> Result<Self> {
        Self::parse(text, "line ".to_owned())
    }

    /// TOML that gives the same flock. Comments are not kept.
    ///
    /// # Errors
    ///
    /// [`Error::Unsupported`] if the definition has JSON that TOML cannot hold, such as `null`.
    pub fn to_toml(&self) -> Result<String> {
        toml::to_string(&self.tree).map_err(|error| Error::Unsupported(format!("TOML cannot hold this: {error}")))
    }

    fn parse(text: &str, line_prefix: String) -> Result<Self> {
        let line_breaks = text.match_indices('\n').map(|(offset, _)| offset).collect();
        let mut converter = TomlToJson { line_breaks, lines: HashMap::new(), problems: Vec::new() };
        let (table, errors) = DeTable::parse_recoverable(text);
        for error in errors {
            let line = converter.line(error.span().map_or(0, |span| span.start));
            converter.problems.push((line, error.message().to_owned()));
        }
        let tree = converter.convert(String::new(), &Spanned::new(0..0, DeValue::Table(table.into_inner())));
        // One typo can cause several parse errors, so keep only the first of each line.
        converter.problems.sort_by_key(|(line, _)| *line);
        converter.problems.dedup_by_key(|(line, _)| *line);
        if converter.problems.is_empty() {
            return Ok(Self { lines: converter.lines, line_prefix, ..Self::of(tree) });
        }
        Err(Error::Build(
            converter.problems.iter().map(|(line, problem)| format!("{line_prefix}{line}: {problem}")).collect(),
        ))
    }
}

/// Converts parsed TOML to JSON, and records the line of each value.
struct TomlToJson {
    /// The byte offset of each newline in the text.
    line_breaks: Vec<usize>,
    /// The line of each value, by its JSON pointer.
    lines: HashMap<String, usize>,
    /// Error messages, each with its line.
    problems: Vec<(usize, String)>,
}

impl TomlToJson {
    fn line(&self, offset: usize) -> usize {
        self.line_breaks.partition_point(|line_break| *line_break < offset) + 1
    }

    /// Converts `value`, whose JSON pointer is `path`.
    fn convert(&mut self, path: String, value: &Spanned<DeValue<'_>>) -> Value {
        let line = self.line(value.span().start);
        let json = match value.get_ref() {
            DeValue::String(text) => Some(text.replace("\r\n", "\n").into()),
            DeValue::Integer(integer) => i64::from_str_radix(integer.as_str(), integer.radix()).ok().map(Value::from),
            DeValue::Float(float) => float.as_str().parse().ok().and_then(Number::from_f64).map(Value::from),
            DeValue::Boolean(flag) => Some((*flag).into()),
            DeValue::Datetime(datetime) => Some(datetime.to_string().into()),
            DeValue::Array(items) => {
                let mut array = Vec::new();
                for (index, item) in items.iter().enumerate() {
                    array.push(self.convert(child_pointer(&path, &index.to_string()), item));
                }
                Some(array.into())
            }
            DeValue::Table(table) => {
                let mut object = Map::new();
                for (key, item) in table.iter() {
                    let key = key.get_ref();
                    object.insert(key.to_string(), self.convert(child_pointer(&path, key), item));
                }
                Some(object.into())
            }
        };
        if json.is_none() {
            self.problems.push((line, "this number is out of range".to_owned()));
        }
        self.lines.insert(path, line);
        json.unwrap_or_default()
    }
}
