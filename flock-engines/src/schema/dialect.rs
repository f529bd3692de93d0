//! The part of JSON Schema that each provider accepts.

use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(not(feature = "hosted"), allow(dead_code))]
pub(crate) enum Dialect {
    /// OpenAI's strict mode.
    OpenAi,
    /// The same on Azure, which takes no rules and smaller schemas.
    Azure,
    Anthropic,
    /// Gemini's `responseJsonSchema`.
    Gemini,
    /// Servers that compile the schema into a llama.cpp grammar, as Ollama does.
    Ollama,
    /// Structure without rules, for compatible services that each refuse other keywords.
    Bare,
    /// Every keyword: for the embedded model, and for a schema that goes into the prompt.
    Full,
}

/// What a written schema uses, as providers count it.
#[derive(Default)]
pub(super) struct Size {
    pub(super) depth: usize,
    pub(super) properties: usize,
    pub(super) choices: usize,
    pub(super) unions: usize,
    pub(super) recursive: bool,
}

/// Grammars unroll a bound on a length, and their compilers refuse long ones.
const LONGEST_UNROLLED: u64 = 1000;

const COMMON_FORMATS: [&str; 9] =
    ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];

impl Dialect {
    /// How a rule is sent, or `None` if the provider would refuse or ignore it.
    pub(super) fn spell(self, type_name: &str, keyword: &str, value: &Value) -> Option<Value> {
        let text = value.as_str().unwrap_or_default();
        let short = value.as_u64().is_some_and(|length| length <= LONGEST_UNROLLED);
        let accepted = match (self, keyword) {
            (Self::Full, _) => true,
            (Self::OpenAi | Self::Ollama, "pattern") => return portable_pattern(text).map(Value::String),
            (Self::OpenAi, "format") => COMMON_FORMATS.contains(&text),
            (Self::OpenAi, _) => !matches!(keyword, "minLength" | "maxLength" | "uniqueItems"),
            (Self::Anthropic, "format") => COMMON_FORMATS.contains(&text) || text == "uri",
            // Gemini unrolls the bounds of a list, and answers a schema with too many states with a bare 400.
            (Self::Anthropic | Self::Gemini, "minItems") => *value == 0 || *value == 1,
            (Self::Gemini | Self::Ollama, "format") => matches!(text, "date-time" | "time" | "date"),
            (Self::Ollama, "minItems" | "maxItems" | "minLength" | "maxLength") => short,
            (Self::Gemini, "minimum" | "maximum") => true,
            (Self::Ollama, "minimum" | "maximum") => type_name == "integer" && value.is_i64(),
            _ => false,
        };
        accepted.then(|| value.clone())
    }

    /// Whether the parameters of a tool may refer to a definition.
    pub(super) fn takes_references_in_tools(self) -> bool {
        matches!(self, Self::OpenAi | Self::Azure | Self::Anthropic | Self::Full)
    }

    pub(super) fn accepts(self, size: &Size) -> bool {
        match self {
            Self::OpenAi => size.depth <= 10 && size.properties <= 5000 && size.choices <= 1000,
            Self::Azure => size.depth <= 5 && size.properties <= 100,
            Self::Anthropic => !size.recursive && size.unions <= 16,
            // Gemini allows a cycle only through a field that is not required.
            Self::Gemini | Self::Bare => !size.recursive,
            Self::Ollama | Self::Full => true,
        }
    }
}

/// The pattern in a form that every regex dialect reads alike, if it has one.
///
/// An OpenAI base URL may well lead to llama.cpp, which answers `\d` or a missing anchor with HTTP 500, and lets
/// `.` and `[^a]` match the quote that ends the string.
fn portable_pattern(pattern: &str) -> Option<String> {
    let inner = pattern.strip_prefix('^')?.strip_suffix('$')?;
    let (mut portable, mut in_class, mut groups) = (String::new(), false, 0_usize);
    let mut chars = inner.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\\' => match chars.next()? {
                'd' if in_class => portable.push_str("0-9"),
                'd' => portable.push_str("[0-9]"),
                '.' if in_class => portable.push('.'),
                '.' => portable.push_str("\\."),
                _ => return None,
            },
            '^' | '$' | '"' | '&' | '~' => return None,
            '[' if in_class => return None,
            '.' if !in_class => return None,
            '|' if !in_class && groups == 0 => return None,
            '(' | '*' | '+' | '?' | '}' if !in_class && chars.peek() == Some(&'?') => return None,
            _ if !matches!(c, ' '..='~') => return None,
            _ => {
                match c {
                    '[' | ']' => in_class = c == '[',
                    '(' if !in_class => groups += 1,
                    ')' if !in_class => groups = groups.checked_sub(1)?,
                    _ => {}
                }
                portable.push(c);
            }
        }
    }
    Some(format!("^{portable}$"))
}
