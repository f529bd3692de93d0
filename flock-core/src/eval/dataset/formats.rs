//! Finds the records in the text of each kind of file.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::marker::PhantomData;
use std::path::Path;

use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::Dataset;
use super::reader::Reader;
use crate::data::input::{Decimal, Format, Record, json};
use crate::{BoxError, Error, Result};

const MAX_BYTES: u64 = 256 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum FileKind {
    Records(Format),
    Yaml,
}

impl FileKind {
    pub(super) fn of(path: &Path) -> Result<Self, BoxError> {
        let is_yaml =
            path.extension().is_some_and(|it| it.eq_ignore_ascii_case("yaml") || it.eq_ignore_ascii_case("yml"));
        match Format::of_file(path) {
            Some(format) => Ok(Self::Records(format)),
            None if is_yaml => Ok(Self::Yaml),
            None => Err("the name of a dataset ends with .jsonl, .json, .yaml, .csv or .tsv".into()),
        }
    }
}

#[cfg(not(feature = "datasets"))]
pub(super) const NEEDS_FEATURE: &str = "CSV, TSV and YAML need Flock's feature `datasets`";

/// A file of pydantic-evals, whose cases are `C`s.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Document<C> {
    /// For editors. It is relative to the file, so it is not kept.
    #[serde(default, rename = "$schema")]
    _schema: IgnoredAny,
    name: Option<String>,
    cases: Vec<C>,
    #[serde(default = "Vec::new")]
    evaluators: Vec<C>,
    #[serde(default = "Vec::new")]
    report_evaluators: Vec<C>,
}

/// A [`Document`], or only its list of cases. An untagged enum would lose their lines.
pub(super) struct DocumentOrList<C>(pub(super) Document<C>);

impl<'de, C: Deserialize<'de>> Deserialize<'de> for DocumentOrList<C> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(DocumentVisitor(PhantomData)).map(Self)
    }
}

struct DocumentVisitor<C>(PhantomData<C>);

impl<'de, C: Deserialize<'de>> Visitor<'de> for DocumentVisitor<C> {
    type Value = Document<C>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of cases, or an object that has one as `cases`")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        Document::deserialize(MapAccessDeserializer::new(map))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
        let cases = Vec::deserialize(SeqAccessDeserializer::new(list))?;
        Ok(Document { _schema: IgnoredAny, name: None, cases, evaluators: Vec::new(), report_evaluators: Vec::new() })
    }
}

impl<In, Expected> Reader<'_, In, Expected> {
    pub(super) fn open(mut self, path: &Path, decimal: Option<Decimal>) -> Result<Dataset<In, Expected>> {
        let read = self.read_file(path, decimal).and_then(|()| Ok(self.finish()?));
        read.map_err(|source| Error::File { action: "read", path: path.to_owned(), source })
    }

    #[cfg_attr(not(feature = "datasets"), allow(unused_variables))]
    fn read_file(&mut self, path: &Path, decimal: Option<Decimal>) -> Result<(), BoxError> {
        let kind = FileKind::of(path)?;
        let bytes = read_bytes(path)?;
        match kind {
            FileKind::Records(Format::Jsonl) => self.read_json_lines(&bytes),
            FileKind::Records(Format::Json) => self.read_json(as_text(&bytes)?),
            #[cfg(feature = "datasets")]
            FileKind::Records(format) => self.read_table(&bytes, format, decimal),
            #[cfg(feature = "datasets")]
            FileKind::Yaml => self.read_yaml(as_text(&bytes)?),
            #[cfg(not(feature = "datasets"))]
            _ => Err(NEEDS_FEATURE.into()),
        }
    }

    pub(super) fn read_json_lines(&mut self, bytes: &[u8]) -> Result<(), BoxError> {
        let layout = self.layout;
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let mut take = |Record { line, json, .. }| self.add(line, json.and_then(|json| layout.sort(json)));
        Ok(json::read(bytes, Some(Format::Jsonl), false, &mut take)?)
    }

    fn read_json(&mut self, text: &str) -> Result<(), BoxError> {
        // Many tools write JSON Lines under this name too.
        let first_line = serde_json::from_str::<Value>(text.trim_start().lines().next().unwrap_or_default());
        if first_line.is_ok_and(|first| first.is_object() && first.get("cases").is_none()) {
            return self.read_json_lines(text.as_bytes());
        }
        let DocumentOrList(document) = serde_json::from_str::<DocumentOrList<&RawValue>>(text)?;
        let line_breaks = Vec::from_iter(text.match_indices('\n').map(|(offset, _)| offset));
        self.read_document(document, |raw| {
            let offset = raw.get().as_ptr().addr() - text.as_ptr().addr();
            let line = 1 + line_breaks.partition_point(|&line_break| line_break < offset);
            (line, serde_json::from_str(raw.get()).map_err(|error| json::without_place(&error)))
        })
    }

    /// `parse` gives the line on which a part begins, and its value.
    pub(super) fn read_document<C>(
        &mut self,
        document: Document<C>,
        parse: impl Fn(C) -> (usize, Result<Value, String>),
    ) -> Result<(), BoxError> {
        let values = |parts: Vec<C>| {
            let parsed = parts.into_iter().map(&parse);
            parsed.map(|(line, value)| value.map_err(|why| format!("line {line}: {why}"))).collect::<Result<_, _>>()
        };
        self.description.name = document.name;
        self.description.evaluators = values(document.evaluators)?;
        self.description.report_evaluators = values(document.report_evaluators)?;
        for (line, case) in document.cases.into_iter().map(&parse) {
            if !self.add(line, case.and_then(|case| self.layout.sort(case))) {
                break;
            }
        }
        Ok(())
    }
}

fn read_bytes(path: &Path) -> Result<Vec<u8>, BoxError> {
    let too_large = || format!("a dataset may have {MAX_BYTES} bytes, and this has more").into();
    let file = File::open(path)?;
    if file.metadata()?.len() > MAX_BYTES {
        return Err(too_large());
    }
    #[cfg(feature = "datasets")]
    let file = crate::data::input::records::decoded(file);
    // A pipe has no length.
    let mut bytes = Vec::new();
    let size = file.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if size as u64 > MAX_BYTES { Err(too_large()) } else { Ok(bytes) }
}

fn as_text(bytes: &[u8]) -> Result<&str, String> {
    let text = str::from_utf8(bytes).map_err(|error| {
        let line = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
        format!("line {line}: the text is not UTF-8; save the file as that")
    })?;
    Ok(text.strip_prefix('\u{feff}').unwrap_or(text))
}
