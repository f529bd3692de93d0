//! Reads cases from CSV or TSV.

use std::io::Read;

use serde_json::Value;

use super::places::Place;
use super::reader::{Layout, Reader, Written};
use crate::BoxError;
use crate::data::input::columns::list;
use crate::data::input::header::Header;
use crate::data::input::{Decimal, Format, table};

impl<In, Expected> Reader<'_, In, Expected> {
    pub(super) fn read_table(
        &mut self,
        mut bytes: &[u8],
        format: Format,
        decimal: Option<Decimal>,
    ) -> Result<(), BoxError> {
        let layout = self.layout;
        let mut start = Vec::new();
        let Some(header) = Header::find(&mut bytes, &mut start, &layout.places.columns, Some(format))? else {
            return Ok(());
        };
        let unused = header.unused();
        for (_, name) in &unused {
            layout.places.check_not_ambiguous(name).map_err(|why| format!("line {}: {why}", header.line))?;
        }
        check_has_expected(&header, layout)?;
        let mut notes = Vec::new();
        table::read(start.chain(bytes), &header, decimal, &mut |note| notes.push(note), |record, row| {
            if is_totals(row.cells.iter().take(header.names.len())) {
                return self.add(record.line, Err("it is a row of totals, which is no case: remove it".to_owned()));
            }
            let cell_at = |position: usize| row.cells.get(position).filter(|cell| !cell.trim_ascii().is_empty());
            let others = unused.iter().filter_map(|&(position, name)| Some((name, cell_at(position)?)));
            self.add(record.line, record.json.and_then(|cells| written(cells, others, layout)))
        })?;
        self.description.notes.extend(notes);
        Ok(())
    }
}

/// Such a row begins with its word, and has nothing in the columns that cannot be summed.
fn is_totals<'a>(cells: impl Iterator<Item = &'a [u8]>) -> bool {
    let mut cells = cells.map(<[u8]>::trim_ascii);
    let is_word =
        |cell: &[u8]| ["total", "totals", "sum"].iter().any(|word| cell.eq_ignore_ascii_case(word.as_bytes()));
    let starts_with_word = cells.next().is_some_and(is_word);
    let (empty, filled): (Vec<_>, Vec<_>) = cells.partition(|cell| cell.is_empty());
    starts_with_word && !empty.is_empty() && filled.iter().all(|cell| !cell.iter().any(u8::is_ascii_alphabetic))
}

fn check_has_expected(header: &Header<'_>, layout: &Layout) -> Result<(), String> {
    let is_expected = |name: &&String| matches!(layout.places.of(name), Some(Place::Expected(_)));
    if !layout.needs_expected || header.names.iter().any(|name| is_expected(&name)) {
        return Ok(());
    }
    let wanted = Vec::from_iter(layout.places.columns.fields.iter().map(|field| &field.name).filter(is_expected));
    let (line, names) = (header.line, list(&header.names));
    Err(format!("the header on line {line} has {names}, and no column of expected values: {}", list(&wanted)))
}

/// `cells` has a key for each column that fills a field, and `others` are the rest.
fn written<'a>(
    cells: Value,
    others: impl Iterator<Item = (&'a String, &'a [u8])>,
    layout: &Layout,
) -> Result<Written, String> {
    let mut written = Written::default();
    written.input = layout.input.blank();
    for (name, value) in cells.as_object().into_iter().flatten() {
        if let Some(place) = layout.places.of(name) {
            written.put(&place, value.clone()).map_err(|why| format!("column `{name}`: {why}"))?;
        }
    }
    for (name, cell) in others {
        let text = str::from_utf8(cell)
            .map_err(|_| format!("column `{name:.60}`: the text is not UTF-8; save the file as CSV UTF-8"))?;
        if written.others.insert(name.clone(), text.into()).is_some() {
            return Err(format!("two columns are named `{name:.60}`"));
        }
    }
    Ok(written)
}
