//! Writes to the standard streams without a panic when one is closed.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use crate::Exit;

/// As a shell reports a process that the signal has ended.
pub(crate) const INTERRUPTED: u8 = 130;
const BROKEN_PIPE: u8 = 141;

pub(crate) fn print(text: impl Display) -> Exit {
    writeln!(io::stdout(), "{}", text.to_string().trim_end())?;
    Ok(ExitCode::SUCCESS)
}

/// A line on standard error. It may quote a record or a model, which must not steer the terminal.
pub(crate) fn tell(text: impl Display) {
    let erase = if io::stderr().is_terminal() { "\r\x1b[K" } else { "" };
    _ = io::stderr().write_all(format!("{erase}{}\n", plain(text)).as_bytes());
}

pub(crate) fn plain(text: impl Display) -> String {
    text.to_string().replace(|c: char| c.is_control() && c != '\n', " ")
}

pub(crate) fn conclude(exit: Exit) -> ExitCode {
    exit.unwrap_or_else(|error| {
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return BROKEN_PIPE.into();
        }
        tell(format_args!("error: {error}"));
        ExitCode::FAILURE
    })
}

/// Rows whose cells line up.
pub(crate) fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|it| it.chars().count()).max();
    let widths: Vec<_> = (0..).map_while(width).map(|width| width.min(80)).collect();
    let line =
        |row: &Vec<String>| String::from_iter(row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  ")));
    plain(String::from_iter(rows.iter().map(|row| format!("{}\n", line(row).trim_end()))))
}
