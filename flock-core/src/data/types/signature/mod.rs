//! Parses a signature such as `query: str | What to look for, top_k: int`.

#[cfg(test)]
mod tests;

use std::fmt;

const MAX_BYTES: usize = 64 << 10;
const MAX_DEPTH: usize = 16;

/// One `name: type | description` of a signature.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Field<T> {
    pub(crate) name: String,
    pub(crate) kind: FieldKind<T>,
    pub(crate) description: String,
}

/// The type of a field. `T` is what the name of another type resolves to.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum FieldKind<T> {
    Str,
    Int,
    Float,
    Bool,
    List(Box<Self>),
    Dict(Box<Self>),
    Optional(Box<Self>),
    Literal(Vec<String>),
    Named(T),
}

#[derive(Debug, PartialEq)]
pub(crate) struct SyntaxError {
    /// Counts from 1.
    pub(crate) line: usize,
    /// Counts characters, from 1.
    pub(crate) column: usize,
    message: String,
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { line, column, message } = self;
        if *line > 1 {
            write!(f, "its line {line}, column {column}: {message}")
        } else {
            write!(f, "column {column}: {message}")
        }
    }
}

type Parsed<T> = Result<T, SyntaxError>;

/// Parses the fields of a signature. `resolve` looks up a type by its name, or says why it cannot.
pub(crate) fn parse<T>(text: &str, resolve: &mut dyn FnMut(&str) -> Result<T, String>) -> Parsed<Vec<Field<T>>> {
    let mut parser = SignatureParser { text, rest: text, resolve };
    let mut fields: Vec<Field<T>> = Vec::new();
    if text.len() > MAX_BYTES {
        return parser.fail(text, format!("a signature may have {MAX_BYTES} bytes"));
    }
    while fields.is_empty() || !parser.rest.trim_start().is_empty() {
        let (start, name) = parser.word("the name of a field")?;
        if name.contains('.') {
            return parser.fail(start, "the name of a field has no dot");
        }
        if fields.iter().any(|field| field.name == name) {
            return parser.fail(start, format!("there is a field `{name}` already"));
        }
        let kind = if parser.eat(':') { parser.kind(0)? } else { FieldKind::Str };
        let description = if parser.eat('|') { parser.description()? } else { String::new() };
        fields.push(Field { name: name.to_owned(), kind, description });
        let is_line_end = leading_whitespace(parser.rest).contains('\n') || parser.rest.trim_start().is_empty();
        let has_comma = parser.eat(',');
        if !has_comma && !is_line_end {
            return parser.fail(parser.rest.trim_start(), "expected `: type`, `| description` or a comma");
        }
    }
    Ok(fields)
}

/// Splits off the name that `text` begins with, which may be empty.
fn split_word(text: &str) -> (&str, &str) {
    let is_start = text.starts_with(|c: char| c.is_alphabetic() || c == '_');
    let end = text.find(|c: char| !(c.is_alphanumeric() || "_.".contains(c))).unwrap_or(text.len());
    text.split_at(if is_start { end } else { 0 })
}

fn leading_whitespace(text: &str) -> &str {
    &text[..text.len() - text.trim_start().len()]
}

/// The next character that is not a space, a tab or a carriage return.
fn next_symbol(text: &str) -> Option<char> {
    text.trim_start_matches([' ', '\t', '\r']).chars().next()
}

/// Whether `text` is blank or begins a new field, and so does not continue a description.
fn is_field_boundary(text: &str) -> bool {
    if text.trim().is_empty() {
        return true;
    }
    let (name, rest) = split_word(text.trim_start());
    if name.is_empty() || name.contains('.') {
        return false;
    }
    match next_symbol(rest) {
        Some(':' | '|') => true,
        // A name alone could be one more word of the description, unless it begins a line.
        None | Some(',' | '\n') => leading_whitespace(text).contains('\n'),
        Some(_) => false,
    }
}

/// The length in bytes of the unquoted description that `text` begins with. It ends at the first comma or line break
/// that is outside brackets and followed by a field boundary.
fn description_len(text: &str) -> usize {
    let mut brackets_end = 0;
    for (index, c) in text.char_indices() {
        if let Some(distance) = distance_to_closing_bracket(&text[index..]) {
            brackets_end = brackets_end.max(index + distance);
        }
        let after_separator = match c {
            ',' => &text[index + 1..],
            '\n' => &text[index..],
            _ => continue,
        };
        if index >= brackets_end && is_field_boundary(after_separator) {
            return index;
        }
    }
    text.len()
}

/// `None` unless `text` begins with a bracket that is closed on the same line. Any other bracket is plain text.
fn distance_to_closing_bracket(text: &str) -> Option<usize> {
    let closer = match text.chars().next()? {
        '(' => ')',
        '[' => ']',
        '{' => '}',
        _ => return None,
    };
    text.find([closer, '\n']).filter(|&index| text[index..].starts_with(closer))
}

struct SignatureParser<'a, 'b, T> {
    /// The whole signature.
    text: &'a str,
    /// The end of `text` that is not yet parsed.
    rest: &'a str,
    resolve: &'b mut dyn FnMut(&str) -> Result<T, String>,
}

impl<'a, T> SignatureParser<'a, '_, T> {
    /// An error at the position where `from`, a suffix of the signature, begins.
    fn fail<R>(&self, from: &str, message: impl Into<String>) -> Parsed<R> {
        let before = &self.text[..self.text.len() - from.len()];
        let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
        Err(SyntaxError { line: before.matches('\n').count() + 1, column, message: message.into() })
    }

    /// Consumes `symbol` if it comes next, after any whitespace.
    fn eat(&mut self, symbol: char) -> bool {
        let Some(rest) = self.rest.trim_start().strip_prefix(symbol) else { return false };
        self.rest = rest;
        true
    }

    fn expect(&mut self, symbol: char, example: &str) -> Parsed<()> {
        if self.eat(symbol) {
            Ok(())
        } else {
            self.fail(self.rest.trim_start(), format!("expected `{symbol}`, as in `{example}`"))
        }
    }

    /// Consumes a name. Returns the rest of the signature from the name on, for [`fail`](Self::fail), and the name.
    fn word(&mut self, what: &str) -> Parsed<(&'a str, &'a str)> {
        let start = self.rest.trim_start();
        let (word, rest) = split_word(start);
        self.rest = rest;
        if word.is_empty() { self.fail(start, format!("expected {what}")) } else { Ok((start, word)) }
    }

    fn kind(&mut self, depth: usize) -> Parsed<FieldKind<T>> {
        let (start, name) = self.word("a type")?;
        if depth == MAX_DEPTH {
            return self.fail(start, format!("types may nest {MAX_DEPTH} deep"));
        }
        // Only types that take arguments in brackets get past this, with an example for error messages.
        let example = match name {
            "str" => return Ok(FieldKind::Str),
            "int" => return Ok(FieldKind::Int),
            "float" => return Ok(FieldKind::Float),
            "bool" => return Ok(FieldKind::Bool),
            "list" | "List" => "list[str]",
            "dict" | "Dict" => "dict[str, int]",
            "Optional" => "Optional[str]",
            "Literal" => "Literal[\"a\", \"b\"]",
            _ => return (self.resolve)(name).map(FieldKind::Named).or_else(|why| self.fail(start, why)),
        };
        self.expect('[', example)?;
        let kind = match name {
            "list" | "List" => FieldKind::List(self.kind(depth + 1)?.into()),
            "Optional" => FieldKind::Optional(self.kind(depth + 1)?.into()),
            "Literal" => FieldKind::Literal(self.choices()?),
            _dict => {
                let (key_start, key_type) = self.word("`str`")?;
                if key_type != "str" {
                    return self.fail(key_start, "the keys of a dict are `str`, as they are in JSON");
                }
                self.expect(',', example)?;
                FieldKind::Dict(self.kind(depth + 1)?.into())
            }
        };
        self.expect(']', example)?;
        Ok(kind)
    }

    /// The strings inside `Literal[..]`. A trailing comma is allowed.
    fn choices(&mut self) -> Parsed<Vec<String>> {
        let mut choices = Vec::new();
        while choices.is_empty() || (self.eat(',') && !self.rest.trim_start().starts_with(']')) {
            let start = self.rest.trim_start();
            match self.quoted() {
                Some(choice) if choices.contains(&choice) => return self.fail(start, "this is a choice already"),
                Some(choice) => choices.push(choice),
                None => return self.fail(start, "expected text between quotes"),
            }
        }
        Ok(choices)
    }

    /// Consumes a string in single or double quotes, in which a backslash escapes the next character. Consumes nothing
    /// if there is no such string.
    fn quoted(&mut self) -> Option<String> {
        let mut chars = self.rest.trim_start().chars();
        let quote = chars.next().filter(|c| matches!(c, '"' | '\''))?;
        let mut text = String::new();
        loop {
            match chars.next()? {
                '\\' => text.push(chars.next()?),
                c if c == quote => break,
                c => text.push(c),
            }
        }
        self.rest = chars.as_str();
        Some(text)
    }

    /// The text after a `|`.
    fn description(&mut self) -> Parsed<String> {
        let start = self.rest.trim_start_matches([' ', '\t']);
        // Quotes delimit the description only if nothing else follows them in the field.
        if let Some(text) = self.quoted()
            && matches!(next_symbol(self.rest), None | Some(',' | '\n'))
        {
            return Ok(text);
        }
        let end = description_len(start);
        self.rest = &start[end..];
        let text = start[..end].split_whitespace().collect::<Vec<_>>().join(" ");
        match text.split([',', '|']).next().map(str::trim) {
            Some("None" | "str" | "int" | "float" | "bool") => {
                self.fail(start, "a description follows `|`, and there are no unions: write `Optional[..]`")
            }
            _ => Ok(text),
        }
    }
}
