//! The checks that need more than one clause, or the item. Those that need types are left to the traits in core.

mod callees;
mod calls_in_body;

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::{Error, Expr, ExprLit, Fields, Ident, Item, Lit, Result, Type};

pub(super) use self::callees::{BEST_OF_CANNOT_WAIT, NOBODY_TO_DELEGATE_TO};
use super::Agent;
use super::parse::{FanOut, Function, Gate, Input, Options, Output, Shape, Take};
use crate::tagged_fn::{self, MAX_ARITY, Role};
use crate::type_syntax::{bare, inside, referent, spelling};

pub(super) fn item(item: &Item) -> Result<()> {
    match item {
        Item::Struct(item) if !matches!(item.fields, Fields::Unit) => Err(Error::new_spanned(
            &item.fields,
            format!("an agent has no fields: write `struct {};`, or an async fn that takes `State<T>`", item.ident),
        )),
        Item::Fn(item) => tagged_fn::check(&item.sig, Role::Agent),
        _ => Ok(()),
    }
}

pub(super) fn agent(agent: &Agent<'_>) -> Result<()> {
    let Agent { options, ident, .. } = *agent;
    match (&options.schedule, options.gates.is_empty(), &options.per_tenant) {
        (None, true, _) => {
            let message = "nothing would ever start this agent: add `consumes(..)` or `schedule(..)`";
            return Err(Error::new(Span::call_site(), message));
        }
        (Some(schedule), false, _) => {
            let fix = "remove `consumes(..)`, and read the blackboard with `ctx.query(..)`";
            return Err(schedule.error(format!("an agent fires on a schedule or on its inputs: {fix}")));
        }
        (Some(_), _, Some(per_tenant)) => {
            return Err(per_tenant.error("a schedule has no tenant: name one with `tenant`"));
        }
        _ => {}
    }
    if options.name_of(ident) == "external" {
        let message = "`external` stands for publishes from outside the flock: give the agent another name";
        return Err(Error::new(options.name.as_ref().map_or(ident.span(), |name| name.0.span()), message));
    }
    if let (Some(_), Some(per_tenant)) = (&options.tenant, &options.per_tenant) {
        return Err(per_tenant.error("`per_tenant` serves every tenant, and `tenant` serves one: remove one of them"));
    }
    if let Some(itself) = options.fallback.as_ref().filter(|backup| backup.is_ident(ident)) {
        let message = "an agent cannot be its own fallback: name another agent, or give this one `retries`";
        return Err(Error::new_spanned(itself, message));
    }
    let inputs = options.inputs();
    let (consumed, published) = (inputs.iter().map(|it| it.ty), options.outputs.iter().map(|it| &it.ty));
    if let Some(extra) = { consumed }.nth(MAX_ARITY).or({ published }.nth(MAX_ARITY)) {
        let message = format!("an agent consumes and publishes at most {MAX_ARITY} types each: split the agent");
        return Err(Error::new_spanned(extra, message));
    }
    callees::check(agent)?;
    decisions(options)?;
    outputs(options)?;
    one_for_each(options)?;
    checks(options)?;
    questions(agent)?;
    let Some(function) = &agent.function else { return Ok(()) };
    let asks_to_hand_off = options.hand_off.as_ref().is_some_and(|it| it.value.pick.is_none());
    let for_the_engine = if asks_to_hand_off { options.for_tools() } else { options.for_the_engine() };
    let examples = options.examples.as_ref().map(|it| &it.option);
    if let Some(option) = for_the_engine.or(examples).filter(|_| !function.takes_ctx()) {
        let message = format!(
            "this fn cannot use its `{option}`: take `ctx: Ctx` and call `ctx.generate(..)`, or remove the option"
        );
        return Err(Error::new(option.span(), message));
    }
    calls_in_body::check(function, options)?;
    parameters(function, &inputs)?;
    returns(function, &options.outputs)
}

fn decisions(options: &Options) -> Result<()> {
    let Some(decides) = &options.decides else { return Ok(()) };
    let has_one_subject = |gate: &Gate| gate.batch.is_none() && matches!(gate.slots[0].take, Take::Count(1));
    if options.gates.is_empty() || !options.gates.iter().all(has_one_subject) {
        return Err(decides.error(
            "a decision is about one artifact, the first in `consumes(..)`: start that with a single type, and leave \
             out `batch(..)`",
        ));
    }
    let (option, reason) = match (&options.publishes, &options.hand_off, &options.visibility) {
        (Some(it), ..) => (Some(&it.option), "the outputs of an agent that decides are its answers"),
        (_, Some(it), _) => (Some(&it.option), "answers route their subject, through `when(..)`"),
        (.., Some(it)) => (Some(&it.option), "an answer is as visible as what it is about"),
        _ => (options.for_generating(), "a decision model only weighs its inputs"),
    };
    let refuse = |option: &Ident| format!("`{option}` cannot stand beside `decides(..)`, since {reason}: remove it");
    option.map_or(Ok(()), |option| Err(Error::new(option.span(), refuse(option))))
}

fn outputs(options: &Options) -> Result<()> {
    let names: Vec<_> = options.outputs.iter().map(|output| spelling(&output.ty)).collect();
    if let Some(second) = first_repeat(&names) {
        let message =
            format!("`{0}` is published twice: for several, write `publishes({0}, fan_out = 2)`", names[second]);
        return Err(Error::new_spanned(&options.outputs[second].ty, message));
    }
    let about_outputs =
        options.best_of.as_ref().map(|it| &it.option).or(options.visibility.as_ref().map(|it| &it.option));
    let about_outputs = about_outputs.or(options.examples.as_ref().map(|it| &it.option));
    match about_outputs.or(options.hand_off.as_ref().map(|it| &it.option)).filter(|_| names.is_empty()) {
        Some(option) => Err(Error::new(
            option.span(),
            format!("`{option}` applies to outputs, and this agent has none: add `publishes(..)`, or remove it"),
        )),
        None => Ok(()),
    }
}

fn questions(agent: &Agent<'_>) -> Result<()> {
    let asks = &agent.options.asks;
    let Some(first) = asks.first() else { return Ok(()) };
    let names: Vec<_> = asks.iter().map(|ask| spelling(&ask.question)).collect();
    if let Some(second) = first_repeat(&names) {
        let message = format!("`{}` is asked twice: keep one, or give each question its own type", names[second]);
        return Err(Error::new_spanned(&asks[second].question, message));
    }
    let message = match &agent.function {
        None => "an engine cannot ask a person: make the agent an async fn that calls `ctx.ask(..)`, or remove `asks`",
        Some(function) if !function.takes_ctx() => {
            "this fn cannot use its `asks`: take `ctx: Ctx` and call `ctx.ask(..)`, or remove the option"
        }
        Some(_) if agent.options.best_of.is_some() => {
            "`asks` cannot stand beside `best_of`, since each candidate would ask: ask in an agent of its own"
        }
        Some(_) => return Ok(()),
    };
    Err(Error::new(first.option.span(), message))
}

/// The position of the first name that an earlier one equals.
fn first_repeat(names: &[String]) -> Option<usize> {
    (0..names.len()).find(|&at| names[..at].contains(&names[at]))
}

fn one_for_each(options: &Options) -> Result<()> {
    let each = options.outputs.iter().find_map(|output| match output.clause.fan_out {
        Some(FanOut::Each(word)) => Some(word),
        _ => None,
    });
    let Some(each) = each else { return Ok(()) };
    let problem = match options.gates.iter().find(|gate| gate.batch.is_none()) {
        Some(gate) => {
            format!("the gate that takes `{}` has none: add `batch(..)` there", spelling(&gate.slots[0].ty))
        }
        None if options.schedule.is_some() => "a schedule has no inputs: write a number or a range".to_owned(),
        None => return Ok(()),
    };
    Err(Error::new(
        each,
        format!("`fan_out = each` is one output for each input of a batch, and {problem}, or remove `fan_out`"),
    ))
}

/// The parameters of a fn that is only named are left to the traits.
fn checks(options: &Options) -> Result<()> {
    for output in &options.outputs {
        let inputs = options.inputs_checked_with(output);
        for check in &output.checks {
            if let Expr::Closure(closure) = &check.function
                && closure.inputs.len() != inputs.len() + 1
            {
                let types =
                    [format!("&{}", spelling(&output.ty))].into_iter().chain(inputs.iter().map(Input::suggestion));
                let types = types.collect::<Vec<_>>().join(", ");
                let message = format!("a check sees the output, and then each consumed type: take `({types})`");
                return Err(Error::new_spanned(closure, message));
            }
        }
    }
    Ok(())
}

fn parameters(function: &Function<'_>, inputs: &[Input<'_>]) -> Result<()> {
    let taken = function.inputs();
    let consumed: Vec<_> = inputs.iter().map(|input| spelling(input.ty)).collect();
    let fix = format!("take `({})`", inputs.iter().map(Input::suggestion).collect::<Vec<_>>().join(", "));
    let names: Vec<_> = taken.iter().map(|ty| artifact_in(ty)).collect();
    if taken.len() > inputs.len() {
        let Some(stranger) = names.iter().position(|name| !consumed.contains(name)) else {
            return Err(Error::new_spanned(taken[inputs.len()], format!("each consumed type is one parameter: {fix}")));
        };
        let name = &names[stranger];
        let message =
            format!("the agent does not consume `{name}`: add it to `consumes(..)`, or take a `State<{name}>`");
        return Err(Error::new_spanned(taken[stranger], message));
    }
    if taken.len() < inputs.len() {
        let missing = consumed.iter().find(|name| !names.contains(name)).unwrap_or(&consumed[taken.len()]);
        let message = format!("the agent consumes `{missing}`, and the fn has no parameter for it: {fix}");
        return Err(Error::new(function.signature.paren_token.span.join(), message));
    }
    if let Some(at) = out_of_order(&names, &consumed) {
        return Err(Error::new_spanned(taken[at], format!("parameters follow the order of `consumes(..)`: {fix}")));
    }
    taken.iter().zip(inputs).try_for_each(|(ty, input)| array_length(ty, input))
}

/// The trait would refuse a wrong length too, but in an error that quotes its impl.
fn array_length(parameter: &Type, input: &Input<'_>) -> Result<()> {
    if let (Type::Array(array), Shape::Array(count)) = (bare(parameter), input.shape)
        && let Expr::Lit(ExprLit { lit: Lit::Int(length), .. }) = &array.len
        && length.base10_parse::<usize>()? != count
    {
        let message = format!("the agent consumes {count} of `{}`: take `{}`", spelling(input.ty), input.suggestion());
        return Err(Error::new(length.span(), message));
    }
    Ok(())
}

fn returns(function: &Function<'_>, outputs: &[Output]) -> Result<()> {
    let Some(members) = function.tuple() else { return Ok(()) };
    let published: Vec<_> = outputs.iter().map(|output| spelling(&output.ty)).collect();
    let suggestion = |(output, name): (&Output, &String)| match output.clause.fan_out {
        Some(_) => format!("Vec<{name}>"),
        None => name.clone(),
    };
    let expected = outputs.iter().zip(&published).map(suggestion).collect::<Vec<_>>().join(", ");
    let fix = if outputs.len() == 1 { format!("return `{expected}`") } else { format!("return `({expected})`") };
    let written: TokenStream =
        function.success.map_or(function.signature.ident.to_token_stream(), Type::to_token_stream);
    let message = match (members.len(), outputs.len()) {
        (0, 0) => return Ok(()),
        (0, _) => format!("this returns nothing, but the agent has `publishes(..)`: {fix}"),
        (_, 0) => "this returns a tuple, but the agent publishes nothing: add `publishes(..)`".to_owned(),
        (1, 1) => format!("an agent that publishes one type returns no tuple: {fix}"),
        (returned, count) if returned != count => {
            format!("this returns {returned} values, but `publishes(..)` names {count}: {fix}")
        }
        _ => match out_of_order(&members.iter().map(|ty| artifact_in(ty)).collect::<Vec<_>>(), &published) {
            Some(_) => format!("the tuple follows the order of `publishes(..)`: {fix}"),
            None => return Ok(()),
        },
    };
    Err(Error::new_spanned(written, message))
}

/// The first misplaced name, if `written` has the right ones in another order. Traits would give an error for each.
fn out_of_order(written: &[String], declared: &[String]) -> Option<usize> {
    let complete = declared.iter().all(|name| written.contains(name));
    written.iter().zip(declared).position(|(written, declared)| written != declared).filter(|_| complete)
}

/// The spelling of the type inside references, arrays, `Option`, `Vec` and `Artifact`.
fn artifact_in(ty: &Type) -> String {
    let inner = match bare(ty) {
        Type::Array(array) => Some(&*array.elem),
        _ => referent(ty).or_else(|| ["Option", "Vec", "Artifact"].iter().find_map(|wrapper| inside(ty, wrapper))),
    };
    inner.map_or_else(|| spelling(ty), artifact_in)
}
