//! The checks of `workflow = ..`, `calls(..)` and `delegates` against the item and the other options.

use syn::{Error, Ident, Result};

use crate::agent::Agent;
use crate::agent::parse::{FanOut, Options};

pub(in crate::agent) const BEST_OF_CANNOT_WAIT: &str =
    "a run with `best_of` cannot wait for a workflow: move `best_of` to an agent inside that workflow";

pub(in crate::agent) const NOBODY_TO_DELEGATE_TO: &str = "`delegates` lets an inner workflow read what this agent may, \
    and the agent has none: add `workflow = ..`, `calls(..)` or a workflow in `tools(..)`, or remove it";

pub(super) fn check(agent: &Agent<'_>) -> Result<()> {
    let options = agent.options;
    if let Some(workflow) = &options.workflow {
        if agent.function.is_some() {
            return Err(workflow.error(
                "this fn is the agent's body already: put `workflow = ..` on a unit struct, or write `calls(..)` and \
                 use `ctx.call(..)`",
            ));
        }
        body(options)?;
    }
    if let Some(calls) = &options.calls {
        match &agent.function {
            // Its tools may call.
            None if options.tools.is_none() => {
                return Err(calls.error(
                    "a unit struct has no code to call a workflow: make that its body with `workflow = ..`, let its \
                     model call it with `tools(..)`, or make the agent an async fn",
                ));
            }
            Some(function) if !function.takes_ctx() => {
                return Err(calls.error(
                    "this fn cannot use its `calls`: take `ctx: Ctx` and call `ctx.call(..)`, or remove the option",
                ));
            }
            _ => {}
        }
    }
    // Only the types say whether one of `tools(..)` is a workflow, so `expand` checks that.
    let has_workflow = options.workflows().next().is_some();
    match (&options.best_of, &options.delegates) {
        (Some(best_of), _) if has_workflow => Err(best_of.error(BEST_OF_CANNOT_WAIT)),
        (_, Some(delegates)) if !has_workflow && options.tools.is_none() => Err(delegates.error(NOBODY_TO_DELEGATE_TO)),
        _ => Ok(()),
    }
}

/// Refuses the options that an agent with `workflow = ..` would ignore.
fn body(options: &Options) -> Result<()> {
    let refuse = |option: &Ident, fix: &str| {
        let message = format!("`{option}` cannot stand beside `workflow = ..`, which does all the work: {fix}");
        Err(Error::new(option.span(), message))
    };
    if let Some(schedule) = &options.schedule {
        let fix = "use an async fn with `calls(..)`, and give `ctx.call(..)` its input";
        return Err(schedule.error(format!("a schedule has no inputs to start `workflow = ..` with: {fix}")));
    }
    // The engine of `hand_off(.., by = model)` is the agent's own.
    let asks_to_hand_off = options.hand_off.as_ref().is_some_and(|it| it.value.pick.is_none());
    let for_the_engine = if asks_to_hand_off { options.for_tools() } else { options.for_the_engine() };
    let decides = options.decides.as_ref().map(|it| &it.option);
    let examples = options.examples.as_ref().map(|it| &it.option);
    let calls = options.calls.as_ref().map(|it| &it.option);
    let asks = options.asks.first().map(|it| &it.option);
    if let Some(option) = for_the_engine.or(decides).or(examples).or(calls).or(asks) {
        return refuse(option, "move it to an agent inside the workflow, or remove it");
    }
    let each = options.outputs.iter().find_map(|output| match output.clause.fan_out {
        Some(FanOut::Each(word)) => Some(word),
        _ => None,
    });
    each.map_or(Ok(()), |each| {
        let message = "the outputs of a workflow do not come in the order of a batch: write a number or a range, or \
                       remove `batch(..)` so that each input has a call of its own";
        Err(Error::new(each, message))
    })
}
