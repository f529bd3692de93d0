//! Reads the options of `#[flock_type(..)]` and the derives below it.

use quote::ToTokens;
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Attribute, Error, Expr, Ident, Path, Result, Token};

use crate::options::values::{Count, Text};
use crate::options::{self, places};

/// What `#[flock_type]` derives.
const PROVIDED: [&str; 5] = ["Debug", "Clone", "Serialize", "Deserialize", "JsonSchema"];

#[derive(Default)]
pub(super) struct Options {
    pub(super) name: Option<Text>,
    pub(super) krate: Option<Path>,
    pub(super) version: Option<Count>,
    pub(super) migrate: Option<Expr>,
    no_derive: Vec<Ident>,
}

impl Options {
    /// Keeps what it has read before an error, which the fallback then uses.
    pub(super) fn read(&mut self, input: ParseStream<'_>) -> Result<()> {
        options::parse(input, &places::FLOCK_TYPE, |entry| {
            match entry.name() {
                "name" => self.name = Some(entry.value("\"shop.Order\"")?),
                "version" => self.version = Some(entry.value("2")?),
                "migrate" => self.migrate = Some(entry.value("from_version_1")?),
                "no_derive" => self.no_derive = entry.list("Debug")?,
                _ => self.krate = Some(entry.value("path::to::flock")?),
            }
            Ok(())
        })?;
        if let Some(migrate) = self.migrate.as_ref().filter(|_| self.version.is_none_or(|version| version.0 == 1)) {
            return Err(Error::new_spanned(migrate, "there is no older version to migrate from: add `version = 2`"));
        }
        match self.no_derive.iter().find(|name| !PROVIDED.iter().any(|provided| *name == provided)) {
            Some(name) => {
                let message = format!("`#[flock_type]` does not derive `{name}`: it derives {}", PROVIDED.join(", "));
                Err(Error::new(name.span(), message))
            }
            None => Ok(()),
        }
    }

    pub(super) fn derives(&self, name: &str) -> bool {
        !self.opt_outs(name).any(|_| true)
    }

    pub(super) fn opt_outs(&self, name: &str) -> impl Iterator<Item = &Ident> {
        self.no_derive.iter().filter(move |ident| *ident == name)
    }
}

/// Removes every `#[derive(..)]`, and gives what they list, once each.
pub(super) fn take_derives(attrs: &mut Vec<Attribute>) -> Vec<Path> {
    let mut derives = Vec::<Path>::new();
    attrs.retain(|attr| {
        let paths = attr
            .path()
            .is_ident("derive")
            .then(|| attr.parse_args_with(Punctuated::<Path, Token![,]>::parse_terminated));
        // A malformed list stays, for rustc to report.
        let Some(Ok(paths)) = paths else { return true };
        for path in paths {
            if !derives.iter().any(|earlier| spelling(earlier) == spelling(&path)) {
                derives.push(path);
            }
        }
        false
    });
    derives
}

/// The same for `Debug` and `std::fmt::Debug`.
fn spelling(path: &Path) -> String {
    match path.segments.first().zip(path.segments.last()) {
        Some((first, last)) if first.ident == "std" || first.ident == "core" => last.ident.to_string(),
        _ => path.to_token_stream().to_string(),
    }
}

pub(super) fn is_named(path: &Path, name: &str) -> bool {
    path.segments.last().is_some_and(|segment| segment.ident == name)
}
