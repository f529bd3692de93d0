//! `asks(Proposal -> Verdict, by = "finance")`

use std::rc::Rc;

use syn::parse::ParseStream;
use syn::{Error, Ident, Result, Token, Type};

use super::artifact_type;
use crate::options::values::{Text, Texts};
use crate::options::{self, Entry, places};
use crate::type_syntax::spelling;

const EXAMPLE: &str = "Proposal -> Verdict";
const FOR_A_LIST: &str = "put a list in a field of a `#[flock_type]`";

/// One question of an `asks(..)`.
pub(in crate::agent) struct Ask {
    /// The word `asks`, at which errors about the clause point.
    pub(in crate::agent) option: Ident,
    pub(in crate::agent) question: Type,
    pub(in crate::agent) answer: Type,
    /// Shared by the questions of one clause.
    pub(in crate::agent) by: Rc<[Text]>,
}

impl Ask {
    pub(super) fn read(entry: &Entry<'_>) -> Result<Vec<Self>> {
        let (mut pairs, mut by) = (Vec::new(), Rc::<[Text]>::from([]));
        entry.nested(EXAMPLE, |input| {
            let pair = |input: ParseStream<'_>| question_and_answer(input).map(|pair| pairs.push(pair));
            options::parse_mixed(input, &places::ASKS, pair, |entry| {
                entry.value("\"finance\"").map(|Texts(names)| by = names.into())
            })
        })?;
        if pairs.is_empty() {
            return Err(entry.error(format!("`asks(..)` names no question: start with one, as in `asks({EXAMPLE})`")));
        }
        let ask = |(question, answer)| Self { option: entry.ident.clone(), question, answer, by: by.clone() };
        Ok(pairs.into_iter().map(ask).collect())
    }
}

fn question_and_answer(input: ParseStream<'_>) -> Result<(Type, Type)> {
    let question = artifact_type(input, FOR_A_LIST)?;
    if input.parse::<Token![->]>().is_err() || input.is_empty() {
        let message = format!("a question needs the type of its answer: write `{} -> Answer`", spelling(&question));
        return Err(Error::new_spanned(question, message));
    }
    Ok((question, artifact_type(input, FOR_A_LIST)?))
}
