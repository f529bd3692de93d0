//! Reads and writes a definition as TOML.

use std::collections::HashMap;
use std::path::Path;

use serde_json::Value;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::Definition;
use super::entry::pointer;
use crate::{BoxError, Error, Result};

const MAX_BYTES: u64 = 4 << 20;

impl Definition {
    /// Reads a TOML file of up to 4 MiB.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let (path, mut bytes) = (path.as_ref(), Vec::new());
        let file = std::fs::File::open(path).map(|file| std::io::Read::take(file, MAX_BYTES + 1));
        let unreadable = |source: BoxError| Error::File { action: "read", path: path.to_owned(), source };
        match file.and_then(|mut file| std::io::Read::read_to_end(&mut file, &mut bytes)) {
            Err(error) => Err(unreadable(error.into())),
            Ok(size) if size as u64 > MAX_BYTES => {
                Err(unreadable(format!("it has more than {MAX_BYTES} bytes").into()))
            }
            Ok(_) => match encoding_rs::UTF_8.decode(&bytes) {
                (text, _, false) => Self::parse(&text, format!("{}:", path.display())),
                (.., true) => Err(unreadable("it is not UTF-8; save it as that".into())),
            },
        }
    }

    /// Reads the text of a TOML file.
    pub fn from_toml(text: &str) -> Result<Self> {
        Self::parse(text, "line ".to_owned())
    }

    /// TOML that gives the same flock. Comments are not kept. It fails for JSON that TOML cannot hold, such as `null`.
    pub fn to_toml(&self) -> Result<String> {
        toml::to_string(&self.tree).map_err(|error| Error::Unsupported(format!("TOML cannot hold this: {error}")))
    }

    fn parse(text: &str, origin: String) -> Result<Self> {
        let breaks = text.match_indices('\n').map(|(at, _)| at).collect();
        let mut reader = Reader { breaks, lines: HashMap::new(), problems: Vec::new() };
        let (table, errors) = DeTable::parse_recoverable(text);
        for error in errors {
            reader.problems.push((reader.line(error.span().map_or(0, |span| span.start)), error.message().to_owned()));
        }
        let tree = reader.read(String::new(), &Spanned::new(0..0, DeValue::Table(table.into_inner())));
        // One slip of the pen gives the parser several errors.
        reader.problems.sort_by_key(|(line, _)| *line);
        reader.problems.dedup_by_key(|(line, _)| *line);
        if reader.problems.is_empty() {
            return Ok(Self { tree, lines: reader.lines, origin });
        }
        Err(Error::Build(reader.problems.iter().map(|(line, problem)| format!("{origin}{line}: {problem}")).collect()))
    }
}

struct Reader {
    breaks: Vec<usize>,
    lines: HashMap<String, usize>,
    problems: Vec<(usize, String)>,
}

impl Reader {
    fn line(&self, offset: usize) -> usize {
        self.breaks.partition_point(|at| *at < offset) + 1
    }

    fn read(&mut self, path: String, value: &Spanned<DeValue<'_>>) -> Value {
        let line = self.line(value.span().start);
        let json = match value.get_ref() {
            DeValue::String(text) => Some(text.replace("\r\n", "\n").into()),
            DeValue::Integer(it) => i64::from_str_radix(it.as_str(), it.radix()).ok().map(Value::from),
            DeValue::Float(it) => it.as_str().parse().ok().and_then(serde_json::Number::from_f64).map(Value::from),
            DeValue::Boolean(it) => Some((*it).into()),
            DeValue::Datetime(it) => Some(it.to_string().into()),
            DeValue::Array(items) => {
                Some(items.iter().enumerate().map(|(at, it)| self.read(pointer(&path, &at.to_string()), it)).collect())
            }
            DeValue::Table(table) => Some(
                table
                    .iter()
                    .map(|(key, it)| (key.get_ref().clone(), self.read(pointer(&path, key.get_ref()), it)))
                    .collect(),
            ),
        };
        self.problems.extend(json.is_none().then(|| (line, "this number is out of range".to_owned())));
        self.lines.insert(path, line);
        json.unwrap_or_default()
    }
}
