//! What the fn of a `hand_off(.., by = pick)` may take and return.
#![allow(clippy::missing_errors_doc, reason = "not public API")]

use futures_util::future::BoxFuture;

use crate::data::types::Payload;
use crate::{BoxError, Ctx};

/// Resolves to the name of the target agent, or to `None` for no target.
pub(crate) type PickFuture<'a> = BoxFuture<'a, Result<Option<String>, BoxError>>;
type PickFn = Box<dyn for<'a> Fn(&'a Payload, &'a Ctx) -> PickFuture<'a> + Send + Sync>;

/// Who chooses the target of a hand-off.
pub(crate) enum Picker {
    Model,
    Function(PickFn),
}

/// The second parameter of a hand-off's fn: `Ctx` or `&Ctx`.
#[diagnostic::on_unimplemented(
    message = "the second parameter of a hand-off's fn is `Ctx`, and this is `{Self}`",
    note = "write it as `async fn pick(output: &Output, ctx: Ctx) -> Option<&'static str>`"
)]
pub trait CtxParameter<'a> {
    /// Borrows or clones `ctx`.
    fn take(ctx: &'a Ctx) -> Self;
}

#[diagnostic::do_not_recommend]
impl CtxParameter<'_> for Ctx {
    fn take(ctx: &Ctx) -> Self {
        ctx.clone()
    }
}

#[diagnostic::do_not_recommend]
impl<'a> CtxParameter<'a> for &'a Ctx {
    fn take(ctx: &'a Ctx) -> Self {
        ctx
    }
}

/// The return type of a hand-off's fn.
#[diagnostic::on_unimplemented(
    message = "a hand-off's fn returns the name of an agent, and this returns `{Self}`",
    note = "return a `&str` or a `String`, in an `Option` if it may be nobody, and in a `Result` if it may fail"
)]
pub trait Picked {
    /// The name of the target agent, or `None` for no target.
    fn name(self) -> Result<Option<String>, BoxError>;
}

#[diagnostic::do_not_recommend]
impl Picked for String {
    fn name(self) -> Result<Option<String>, BoxError> {
        Ok(Some(self))
    }
}

#[diagnostic::do_not_recommend]
impl Picked for &str {
    fn name(self) -> Result<Option<String>, BoxError> {
        self.to_owned().name()
    }
}

#[diagnostic::do_not_recommend]
impl<P: Picked> Picked for Option<P> {
    fn name(self) -> Result<Option<String>, BoxError> {
        self.map_or(Ok(None), P::name)
    }
}

#[diagnostic::do_not_recommend]
impl<P: Picked, E: Into<BoxError>> Picked for Result<P, E> {
    fn name(self) -> Result<Option<String>, BoxError> {
        self.map_err(Into::into)?.name()
    }
}
