//! Gives the agents and judges their models, reads the cases, and runs them.

use std::io::{self, IsTerminal};
use std::time::Duration;

use flock_core::eval::{Baseline, Progress, Report};
use flock_core::testing::Invented;
use flock_core::unstable::evaluating::{CaseFile, Cases, EngineSwitch, JsonJudge};
use flock_core::unstable::{Access, JsonEvaluation, OperatorBuilder};
use flock_core::{BoxError, Definition, Flock, Registry};
use flock_engines::Llm;

use super::Eval;
use crate::arguments::Options;
use crate::terminal::tell;

/// Where standard error is no terminal, progress is a line this often.
const PROGRESS_EVERY: Duration = Duration::from_secs(10);

/// All that an evaluation needs.
pub(super) struct Setup<'a> {
    arguments: &'a Eval,
    concurrency: Option<usize>,
    pub(super) flock: Flock,
    pub(super) switch: Option<EngineSwitch>,
    judges: Vec<JsonJudge>,
    pub(super) cases: Cases,
}

impl<'a> Setup<'a> {
    pub(super) async fn new(
        arguments: &'a Eval,
        options: &Options,
        builder: OperatorBuilder,
    ) -> Result<Self, BoxError> {
        let Eval { agent, judges, judge_file, .. } = arguments;
        let own_judges = if judge_file.is_some() { &[][..] } else { judges };
        if let Some(name) = agent.as_ref().filter(|name| own_judges.contains(name)) {
            return Err(format!("`{name}` cannot be its own judge").into());
        }
        let outline = Access::unrestricted(builder.outline()?);
        if let Some(name) = agent.iter().chain(own_judges).find(|name| outline.agents().all(|it| it.name != *name)) {
            let known = Vec::from_iter(outline.agents().map(|agent| agent.name)).join(", ");
            return Err(format!("there is no agent `{name}`, only {known}").into());
        }

        let builder = with_model_for(agent.as_slice(), options.model.as_deref(), builder);
        let mut builder = options.with_model(with_model_for(own_judges, arguments.judge_model.as_deref(), builder))?;
        let switch = match arguments.compare_model.as_deref() {
            Some(model) => Some(add_second_model(&mut builder, agent.as_deref(), own_judges, model)?),
            None => None,
        };
        let flock = builder.build_to_evaluate(agent.as_ref().map(|_| [agent.as_slice(), own_judges].concat())).await?;
        let flock_of_judges = match judge_file {
            Some(path) => {
                let builder = OperatorBuilder(Definition::open(path)?.builder(&Registry::new())?);
                let builder = options.with_model(with_model_for(judges, arguments.judge_model.as_deref(), builder))?;
                builder.build_to_evaluate(Some(judges.clone())).await?
            }
            None => flock.clone(),
        };
        let judges = judges.iter().map(|name| JsonJudge::new(&flock_of_judges, name)).collect::<Result<Vec<_>, _>>()?;

        let file = CaseFile {
            path: &arguments.cases,
            decimal: arguments.decimal.map(Into::into),
            agent: agent.as_deref(),
            workflow_inputs: outline.inputs(),
            judges: &judges,
        };
        let cases = file.read(&flock)?;
        cases.notes.iter().for_each(tell);
        Ok(Self { arguments, concurrency: options.concurrency, flock, switch, judges, cases })
    }

    pub(super) async fn measure(&self, baseline: Option<&Baseline>) -> flock_core::Result<Report> {
        let Cases { cases, references, .. } = &self.cases;
        let mut evaluation = JsonEvaluation::new(&self.flock, self.arguments.agent.as_deref(), cases.clone())?
            .repeats(self.arguments.repeats.get());
        if cases.iter().any(|case| !case.expected.is_null()) {
            evaluation = evaluation.score_each_field();
        }
        evaluation = evaluation.judges(&self.judges, references);
        evaluation = baseline.into_iter().fold(evaluation, JsonEvaluation::baseline);
        evaluation = self.concurrency.into_iter().fold(evaluation, JsonEvaluation::concurrency);
        evaluation = self.arguments.timeout.into_iter().fold(evaluation, JsonEvaluation::timeout);
        if !io::stderr().is_terminal() {
            let mut told_at = Duration::ZERO;
            evaluation = evaluation.on_progress(move |progress: Progress| {
                if progress.elapsed >= told_at + PROGRESS_EVERY {
                    told_at = progress.elapsed;
                    tell(progress);
                }
            });
        }
        evaluation.await
    }
}

/// Gives these agents the model, whatever they name.
fn with_model_for(agents: &[String], model: Option<&str>, builder: OperatorBuilder) -> OperatorBuilder {
    agents.iter().fold(builder, |builder, agent| match model {
        Some("invented") => builder.with_engine_for(agent, Invented::default()),
        Some(model) => builder.with_engine_for(agent, Llm::new(model)),
        None => builder,
    })
}

fn add_second_model(
    builder: &mut OperatorBuilder,
    agent: Option<&str>,
    judges: &[String],
    model: &str,
) -> Result<EngineSwitch, BoxError> {
    let switch = match model {
        "invented" => builder.add_second_engine(agent, judges, Invented::default())?,
        _ => builder.add_second_engine(agent, judges, Llm::new(model))?,
    };
    Ok(switch.ok_or(match agent {
        Some(_) => "`--compare-model` would change nothing, since this agent has no model",
        None => {
            "`--compare-model` would change nothing, since no agent takes the flock's model: name one with `--agent`"
        }
    })?)
}
