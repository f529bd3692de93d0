//! Reads a connection string in either of libpq's forms.
//!
//! tokio-postgres knows only some values of `sslmode`, and no `sslrootcert`. So these are taken out before it gets the
//! rest. No error quotes the string, since any part of a malformed one may be the password.

use flock_core::BoxError;
use percent_encoding::percent_decode_str;
use tokio_postgres::Config;

const MALFORMED: &str = "its URL is not of the form postgres://user:password@host/database, or has an unknown option";
/// The options of libpq for client certificates and revocation lists.
const UNSUPPORTED: [&str; 5] = ["sslcert", "sslkey", "sslpassword", "sslcrl", "sslcrldir"];

#[derive(Default)]
pub(super) struct Address {
    pub(super) config: Config,
    pub(super) sslmode: Option<String>,
    pub(super) sslrootcert: Option<String>,
}

struct Parameter<'a> {
    key: String,
    value: String,
    /// Both, as they were written.
    text: &'a str,
}

impl Address {
    pub(super) fn parse(text: &str) -> Result<Self, BoxError> {
        let mut address = Self::default();
        let rest = if text.starts_with("postgres://") || text.starts_with("postgresql://") {
            let (place, parameters) = split_url(text).ok_or(MALFORMED)?;
            // tokio-postgres takes the first `@` for the end of the credentials, wherever it is.
            format!("{place}?{}", address.take_tls_options(parameters)?.join("&").replace('@', "%40"))
        } else {
            address.take_tls_options(split_keywords(text).ok_or(MALFORMED)?)?.join(" ")
        };
        address.config = rest.parse().or(Err(MALFORMED))?;
        Ok(address)
    }

    /// Returns the other parameters.
    fn take_tls_options<'a>(&mut self, parameters: Vec<Parameter<'a>>) -> Result<Vec<&'a str>, String> {
        let mut others = Vec::new();
        for Parameter { key, value, text } in parameters {
            match &*key {
                "sslmode" => self.sslmode = Some(value),
                "sslrootcert" => self.sslrootcert = Some(value).filter(|path| !path.is_empty()),
                key if UNSUPPORTED.contains(&key) => return Err(format!("the option `{key}` is not supported")),
                _ => others.push(text),
            }
        }
        Ok(others)
    }
}

/// What stands before the query, and the query's parameters.
fn split_url(url: &str) -> Option<(&str, Vec<Parameter<'_>>)> {
    // A password may hold a question mark or a slash. But an `@` after a path and a question mark is in the query.
    let is_in_query = |at: &usize| {
        let after_scheme = url[..*at].split_once("://").map_or("", |(_, rest)| rest);
        after_scheme.split_once('/').is_some_and(|(_, path)| path.contains('?'))
    };
    let host = url.find('@').filter(|at| !is_in_query(at)).unwrap_or(0);
    let (place, query) = url.split_at(url[host..].find('?').map_or(url.len(), |mark| host + mark));
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let mut parameters = Vec::new();
    for text in query.trim_start_matches('?').split_terminator('&') {
        let (key, value) = text.split_once('=')?;
        parameters.push(Parameter { key: decode(key), value: decode(value), text });
    }
    Some((place, parameters))
}

/// The parameters of `host=a password = 'b \' c'`.
fn split_keywords(text: &str) -> Option<Vec<Parameter<'_>>> {
    let mut parameters = Vec::new();
    let mut unread = text.trim_start();
    while !unread.is_empty() {
        let (key, after_key) = unread.split_once('=')?;
        let (value, rest) = split_value(after_key.trim_start())?;
        let text = &unread[..unread.len() - rest.len()];
        parameters.push(Parameter { key: key.trim_end().to_owned(), value, text });
        unread = rest.trim_start();
    }
    Some(parameters)
}

/// The value at the start of `text`, without its quotes and escapes, and what follows it.
fn split_value(text: &str) -> Option<(String, &str)> {
    let is_quoted = text.starts_with('\'');
    let mut characters = text[usize::from(is_quoted)..].chars();
    let mut value = String::new();
    loop {
        match characters.next() {
            Some('\\') => value.extend(characters.next()),
            Some('\'') if is_quoted => break,
            Some(space) if space.is_whitespace() && !is_quoted => break,
            Some(character) => value.push(character),
            None if is_quoted => return None,
            None => break,
        }
    }
    Some((value, characters.as_str()))
}

#[cfg(test)]
mod tests {
    use tokio_postgres::config::Host;

    use super::*;

    #[test]
    fn credentials_may_hold_the_marks_of_a_url() -> Result<(), BoxError> {
        for (url, user, password) in [
            ("postgres://db/app?user=me@corp&password=s&sslmode=verify-full", "me@corp", "s"),
            ("postgres://db/app?sslmode=verify-full&password=s&user=me@corp", "me@corp", "s"),
            ("postgres://me:a?b@db/app?sslmode=verify-full", "me", "a?b"),
            ("postgres://me:a/b@db/app?sslmode=verify-full", "me", "a/b"),
        ] {
            let Address { config, sslmode, .. } = Address::parse(url)?;
            assert_eq!(config.get_hosts(), [Host::Tcp("db".to_owned())], "{url}");
            assert_eq!((config.get_user(), config.get_password()), (Some(user), Some(password.as_bytes())));
            assert_eq!(sslmode.as_deref(), Some("verify-full"));
        }
        Ok(())
    }
}
