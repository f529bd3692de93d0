//! Reads tickets from a help desk's export, or from a text with one on each line.

use std::fs::File;
use std::io::Read;
use std::path::Path;

pub(crate) const MAX_BYTES: usize = 10_000_000;
/// The headings of the columns that make up a ticket's text.
const HEADINGS: [&str; 7] = ["subject", "title", "text", "body", "message", "description", "content"];

pub(crate) fn read(path: &Path) -> Result<Vec<String>, String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|error| format!("cannot read it: {error}"))? > MAX_BYTES {
        return Err(format!("the file is larger than {MAX_BYTES} bytes; split it up"));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed || text.contains('\0') {
        return Err("the file is binary, or not UTF-8; save it as UTF-8".to_owned());
    }
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let tickets = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("csv") => rows(&text, b',')?,
        Some("tsv") => rows(&text, b'\t')?,
        _ => lines(&text),
    };
    if tickets.is_empty() { Err("the file holds no tickets".to_owned()) } else { Ok(tickets) }
}

pub(crate) fn lines(text: &str) -> Vec<String> {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned).collect()
}

fn rows(text: &str, delimiter: u8) -> Result<Vec<String>, String> {
    let mut format = csv::ReaderBuilder::new();
    format.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
    let mut records = format.from_reader(text.as_bytes()).into_records();
    let Some(header) = records.by_ref().flatten().find(|record| record.iter().any(is_known)) else {
        let (headings, delimiter) = (HEADINGS.join(", "), char::from(delimiter));
        return Err(format!("no column has one of the headings {headings}, or the delimiter is not {delimiter:?}"));
    };
    let mut tickets = Vec::new();
    for record in records {
        let record = record.map_err(|error| error.to_string())?;
        if record.iter().skip(header.len()).any(|cell| !cell.is_empty()) {
            let line = record.position().map_or(0, csv::Position::line);
            return Err(format!("line {line} has more cells than the header; put its text in quotes"));
        }
        let cells = header.iter().zip(&record).filter(|(heading, cell)| is_known(heading) && !cell.is_empty());
        let cells: Vec<_> = cells.map(|(_, cell)| cell).collect();
        if !cells.is_empty() && record != header {
            tickets.push(cells.join("\n"));
        }
    }
    Ok(tickets)
}

/// `Ticket Subject` and `ticket_body` count too.
fn is_known(heading: &str) -> bool {
    let heading = heading.to_lowercase();
    HEADINGS.contains(&heading.trim_start_matches("ticket").trim_start_matches([' ', '_']))
}
