//! Reads a tool's options and sorts its parameters.

use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{Attribute, Error, FnArg, Ident, ItemFn, Pat, PatType, Path, Result, Type};

use super::approval::Approval;
use crate::options::values::Text;
use crate::options::{self, places};
use crate::tagged_fn::{self, Role};
use crate::type_syntax::{inside, last_segment, referent};

/// The longest name that OpenAI accepts.
const MAX_NAME_BYTES: usize = 64;

#[derive(Default)]
pub(super) struct Options {
    name: Option<Text>,
    is_parallel: bool,
    approval: Approval,
    pub(super) krate: Option<Path>,
}

impl Options {
    pub(super) fn read(&mut self, input: ParseStream<'_>) -> Result<()> {
        options::parse(input, &places::FLOCK_TOOL, |entry| {
            match entry.name() {
                "name" => self.name = Some(entry.value("\"search\"")?),
                "parallel" => self.is_parallel = entry.flag().map(|()| true)?,
                "approval" | "approval_within" | "approval_by" => self.approval.read(&entry)?,
                _ => self.krate = Some(entry.value("path::to::flock")?),
            }
            Ok(())
        })
    }
}

pub(super) struct Tool<'a> {
    pub(super) item: &'a ItemFn,
    pub(super) name: String,
    pub(super) is_parallel: bool,
    pub(super) approval: &'a Approval,
    pub(super) parameters: Vec<Parameter<'a>>,
}

pub(super) struct Parameter<'a> {
    pub(super) borrowed: bool,
    pub(super) source: Source<'a>,
}

pub(super) enum Source<'a> {
    Ctx,
    State(&'a Type),
    Model { name: &'a Ident, ty: &'a Type, attrs: Vec<&'a Attribute> },
}

impl<'a> Tool<'a> {
    pub(super) fn new(item: &'a ItemFn, options: &'a Options) -> Result<Self> {
        tagged_fn::check(&item.sig, Role::Tool)?;
        let ident = &item.sig.ident;
        if !item.attrs.iter().any(|attr| attr.path().is_ident("doc")) {
            return Err(Error::new(ident.span(), "a model knows a tool by its doc comment: say what this one does"));
        }
        let (name, span) = match &options.name {
            Some(name) => (name.0.value(), name.0.span()),
            None => (ident.unraw().to_string(), ident.span()),
        };
        if name.len() > MAX_NAME_BYTES || !name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-')) {
            let message = "providers take up to 64 ASCII letters, digits, `_` and `-` in a tool's name: set `name`";
            return Err(Error::new(span, message));
        }
        let typed = item.sig.inputs.iter().filter_map(|it| if let FnArg::Typed(it) = it { Some(it) } else { None });
        let parameters = typed.map(Parameter::of).collect::<Result<Vec<_>>>()?;
        options.approval.check(&parameters)?;
        Ok(Self { item, name, is_parallel: options.is_parallel, approval: &options.approval, parameters })
    }
}

impl<'a> Parameter<'a> {
    fn of(parameter: &'a PatType) -> Result<Self> {
        let (borrowed, ty) = referent(&parameter.ty).map_or((false, &*parameter.ty), |owned| (true, owned));
        let source = match (inside(ty, "State"), &*parameter.pat) {
            (Some(value), _) => Source::State(value),
            _ if last_segment(ty).is_some_and(|segment| segment.ident == "Ctx") => Source::Ctx,
            _ if inside(ty, "Option").and_then(referent).is_some() => {
                return Err(Error::new_spanned(ty, "an optional argument owns its value, as in `Option<String>`"));
            }
            (_, Pat::Ident(binding)) => {
                let attrs = parameter.attrs.iter().filter(|attr| is_for_the_field(attr)).collect();
                Source::Model { name: &binding.ident, ty, attrs }
            }
            (_, pattern) => return Err(Error::new_spanned(pattern, "a model passes this by its name: give it one")),
        };
        Ok(Self { borrowed, source })
    }
}

pub(super) fn is_for_the_field(attr: &Attribute) -> bool {
    ["doc", "flock", "serde"].iter().any(|name| attr.path().is_ident(name))
}
