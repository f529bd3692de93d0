//! Parses a signature such as `query: str | What to look for, top_k: int`.

use std::fmt;

const MAX_BYTES: usize = 64 << 10;
const MAX_DEPTH: usize = 16;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Field<T> {
    pub(crate) name: String,
    pub(crate) kind: Kind<T>,
    pub(crate) description: String,
}

/// `T` is what the name of another type was found to mean.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind<T> {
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
    /// Both count from 1, in characters.
    pub(crate) line: usize,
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

/// `find` looks a type up by its name, or says why it cannot.
pub(crate) fn parse<T>(text: &str, find: &mut dyn FnMut(&str) -> Result<T, String>) -> Parsed<Vec<Field<T>>> {
    let (mut parser, mut fields) = (Parser { text, rest: text, find }, Vec::<Field<T>>::new());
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
        let kind = if parser.take(':') { parser.kind(0)? } else { Kind::Str };
        let description = if parser.take('|') { parser.description()? } else { String::new() };
        fields.push(Field { name: name.to_owned(), kind, description });
        let gap = &parser.rest[..parser.rest.len() - parser.rest.trim_start().len()];
        if !(parser.take(',') || gap.contains('\n') || gap.len() == parser.rest.len()) {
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

/// A name alone could be more of a description, unless it has a line of its own.
fn begins_field(text: &str) -> bool {
    let (name, rest) = split_word(text.trim_start());
    let has_own_line = text[..text.len() - text.trim_start().len()].contains('\n');
    let follower = rest.trim_start_matches([' ', '\t', '\r']).chars().next();
    let is_name = !name.is_empty() && !name.contains('.');
    text.trim().is_empty()
        || is_name && matches!((follower, has_own_line), (Some(':' | '|'), _) | (None | Some(',' | '\n'), true))
}

struct Parser<'a, 'b, T> {
    text: &'a str,
    rest: &'a str,
    find: &'b mut dyn FnMut(&str) -> Result<T, String>,
}

impl<'a, T> Parser<'a, '_, T> {
    /// `at` is the text from the fault on.
    fn fail<R>(&self, at: &str, message: impl Into<String>) -> Parsed<R> {
        let before = &self.text[..self.text.len() - at.len()];
        let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
        Err(SyntaxError { line: before.matches('\n').count() + 1, column, message: message.into() })
    }

    fn take(&mut self, symbol: char) -> bool {
        self.rest.trim_start().strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, symbol: char, example: &str) -> Parsed<()> {
        if self.take(symbol) {
            Ok(())
        } else {
            self.fail(self.rest.trim_start(), format!("expected `{symbol}`, as in `{example}`"))
        }
    }

    /// With the text from it on.
    fn word(&mut self, what: &str) -> Parsed<(&'a str, &'a str)> {
        let start = self.rest.trim_start();
        let (word, rest) = split_word(start);
        self.rest = rest;
        if word.is_empty() { self.fail(start, format!("expected {what}")) } else { Ok((start, word)) }
    }

    fn kind(&mut self, depth: usize) -> Parsed<Kind<T>> {
        let (start, name) = self.word("a type")?;
        let example = match name {
            _ if depth == MAX_DEPTH => return self.fail(start, format!("types may nest {MAX_DEPTH} deep")),
            "str" => return Ok(Kind::Str),
            "int" => return Ok(Kind::Int),
            "float" => return Ok(Kind::Float),
            "bool" => return Ok(Kind::Bool),
            "list" | "List" => "list[str]",
            "dict" | "Dict" => "dict[str, int]",
            "Optional" => "Optional[str]",
            "Literal" => "Literal[\"a\", \"b\"]",
            _ => return (self.find)(name).map(Kind::Named).or_else(|why| self.fail(start, why)),
        };
        self.expect('[', example)?;
        let kind = match name {
            "list" | "List" => Kind::List(self.kind(depth + 1)?.into()),
            "Optional" => Kind::Optional(self.kind(depth + 1)?.into()),
            "Literal" => Kind::Literal(self.choices()?),
            _ => match self.word("`str`")? {
                (_, "str") => self.expect(',', example).and_then(|()| Ok(Kind::Dict(self.kind(depth + 1)?.into())))?,
                (key, _) => return self.fail(key, "the keys of a dict are `str`, as they are in JSON"),
            },
        };
        self.expect(']', example).map(|()| kind)
    }

    fn choices(&mut self) -> Parsed<Vec<String>> {
        let mut choices = Vec::new();
        while choices.is_empty() || self.take(',') && !self.rest.trim_start().starts_with(']') {
            let start = self.rest.trim_start();
            match self.quoted() {
                Some(choice) if choices.contains(&choice) => return self.fail(start, "this is a choice already"),
                Some(choice) => choices.push(choice),
                None => return self.fail(start, "expected text between quotes"),
            }
        }
        Ok(choices)
    }

    fn quoted(&mut self) -> Option<String> {
        let mut chars = self.rest.trim_start().chars();
        let (quote, mut text) = (chars.next().filter(|c| matches!(c, '"' | '\''))?, String::new());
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

    fn description(&mut self) -> Parsed<String> {
        let start = self.rest.trim_start_matches([' ', '\t']);
        let is_end =
            |rest: &str| rest.trim_start_matches([' ', '\t', '\r']).chars().next().is_none_or(|c| ",\n".contains(c));
        if let Some(text) = self.quoted().filter(|_| is_end(self.rest)) {
            return Ok(text);
        }
        let (mut end, mut skip_to) = (start.len(), 0);
        for (at, c) in start.char_indices() {
            match c {
                // A bracket that its line does not close is only text.
                '(' | '[' | '{' => {
                    let closer = match c {
                        '(' => ')',
                        '[' => ']',
                        _ => '}',
                    };
                    let found = start[at..].find([closer, '\n']).filter(|it| start[at + it..].starts_with(closer));
                    skip_to = skip_to.max(at + found.unwrap_or(0));
                }
                ',' | '\n' if at >= skip_to && begins_field(&start[at + usize::from(c == ',')..]) => {
                    end = at;
                    break;
                }
                _ => {}
            }
        }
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
