//! Sorts the parameters of an agent's fn, and takes its return type apart as far as it can be seen.

use syn::{Block, FnArg, ItemFn, ReturnType, Signature, Type};

use super::Options;
use crate::type_syntax::{arguments, bare, inside, last_segment, referent, spelling};

pub(in crate::agent) struct Function<'a> {
    pub(in crate::agent) signature: &'a Signature,
    pub(in crate::agent) body: &'a Block,
    pub(in crate::agent) parameters: Vec<Parameter<'a>>,
    /// The return type without its `Result`. `None` if the fn has no `->`.
    pub(in crate::agent) success: Option<&'a Type>,
    /// The error type of a `Result`, or the whole of one that does not show it.
    pub(in crate::agent) failure: Option<&'a Type>,
}

pub(in crate::agent) enum Parameter<'a> {
    Input(&'a Type),
    Ctx { borrowed: bool },
    State { borrowed: bool, value: &'a Type },
}

impl<'a> Function<'a> {
    pub(in crate::agent) fn of(item: &'a ItemFn, options: &Options) -> Self {
        let signature = &item.sig;
        let consumed: Vec<_> = options.inputs().iter().map(|input| spelling(input.ty)).collect();
        let types =
            signature.inputs.iter().filter_map(|it| if let FnArg::Typed(it) = it { Some(&*it.ty) } else { None });
        let parameters = types.map(|ty| Parameter::of(ty, &consumed)).collect();
        let (success, failure) = match &signature.output {
            ReturnType::Default => (None, None),
            ReturnType::Type(_, ty) => match arguments(ty, "Result")[..] {
                [success] => (Some(success), Some(&**ty)),
                [success, failure] => (Some(success), Some(failure)),
                _ => (Some(&**ty), None),
            },
        };
        Self { signature, body: &item.block, parameters, success, failure }
    }

    pub(in crate::agent) fn inputs(&self) -> Vec<&'a Type> {
        self.parameters.iter().filter_map(|it| if let Parameter::Input(ty) = it { Some(*ty) } else { None }).collect()
    }

    pub(in crate::agent) fn takes_ctx(&self) -> bool {
        self.parameters.iter().any(|parameter| matches!(parameter, Parameter::Ctx { .. }))
    }

    /// The members of what it returns, if that is written as a tuple or left out.
    pub(in crate::agent) fn tuple(&self) -> Option<Vec<&'a Type>> {
        match self.success.map(bare) {
            None => Some(Vec::new()),
            Some(Type::Tuple(tuple)) => Some(tuple.elems.iter().collect()),
            Some(_) => None,
        }
    }

    /// What it returns for each of `count` published types, unless an alias hides that.
    pub(in crate::agent) fn members(&self, count: usize) -> Option<Vec<&'a Type>> {
        self.tuple().or_else(|| self.success.filter(|_| count == 1).map(|only| vec![only]))
    }
}

impl<'a> Parameter<'a> {
    fn of(ty: &'a Type, consumed: &[String]) -> Self {
        let (borrowed, owned) = referent(ty).map_or((false, ty), |owned| (true, owned));
        match inside(owned, "State") {
            _ if consumed.contains(&spelling(owned)) => Self::Input(ty),
            Some(value) => Self::State { borrowed, value },
            None if last_segment(owned).is_some_and(|segment| segment.ident == "Ctx") => Self::Ctx { borrowed },
            None => Self::Input(ty),
        }
    }
}
