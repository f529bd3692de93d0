//! `eval`: scores an agent or the workflow on a file of cases. Its `arguments` give a `setup`, and it may print
//! `json`.

mod arguments;
mod json;
mod setup;

use std::path::Path;
use std::process::ExitCode;

use flock_core::eval::{Baseline, Comparison, Report};
use flock_core::unstable::OperatorBuilder;

pub(crate) use self::arguments::Eval;
use self::setup::Setup;
use crate::Exit;
use crate::arguments::Options;
use crate::terminal::{INTERRUPTED, print, tell};

pub(crate) async fn eval(arguments: Eval, options: Options, builder: OperatorBuilder) -> Exit {
    let interruption = flock_server::unstable::termination()?;
    tokio::select! {
        exit = evaluate(&arguments, &options, builder) => exit,
        () = interruption => {
            tell("Stopped, and nothing was saved.");
            Ok(INTERRUPTED.into())
        }
    }
}

async fn evaluate(arguments: &Eval, options: &Options, builder: OperatorBuilder) -> Exit {
    // Whatever can be wrong is found before a model is paid.
    let baseline = arguments.baseline.as_ref().map(Baseline::open).transpose()?;
    arguments.save.as_deref().map(check_can_save).transpose()?;
    let setup = Setup::new(arguments, options, builder).await?;

    let first = setup.measure(baseline.as_ref()).await?;
    let mut comparison = baseline.map(|baseline| first.compare(baseline)).transpose()?;
    let mut second = None;
    if !arguments.json {
        print(&first)?;
    }
    if let Some((switch, model)) = setup.switch.as_ref().zip(arguments.compare_model.as_ref())
        && why_worthless(&first).is_none()
    {
        switch.throw();
        let report = second.insert(setup.measure(None).await?);
        comparison = Some(report.compare(&first)?);
        if !arguments.json {
            print(format_args!("\nWith {model}, and the above as the baseline:\n\n{report}"))?;
        }
    }
    let comparison = comparison.map(|it| it.tolerance(arguments.tolerance.unwrap_or_default())).transpose()?;
    if arguments.json {
        print(format_args!("{:#}", json::of(&first, second.as_ref(), comparison.as_ref(), &setup.cases.notes)))?;
    } else if let Some(comparison) = &comparison {
        print(format_args!("\n{comparison}"))?;
    }
    setup.flock.shutdown().await?;

    if let Some(why) = [Some(&first), second.as_ref()].into_iter().flatten().find_map(why_worthless) {
        return Err(why.into());
    }
    let is_regression = comparison.as_ref().is_some_and(Comparison::is_regression);
    match &arguments.save {
        Some(path) if is_regression => {
            tell(format_args!("{} was not written, since this is a regression.", path.display()))
        }
        Some(path) => first.save(path)?,
        None => {}
    }
    Ok(if is_regression { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// Scores that are all 0 because of a wrong key, say, must not pass, nor become a baseline that anything passes.
fn why_worthless(report: &Report) -> Option<&'static str> {
    let mut finished =
        report.cases().iter().flat_map(|case| case.trials()).filter(|it| it.failure().is_none()).peekable();
    if finished.peek().is_none() {
        return Some("every case has failed, so nothing was measured");
    }
    finished.all(|trial| trial.judge_failure().is_some()).then_some("no case got a verdict from every judge")
}

fn check_can_save(path: &Path) -> Result<(), String> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    let is_empty = path.metadata().is_ok_and(|file| file.is_file() && file.len() == 0);
    match folder {
        Some(folder) if !folder.is_dir() => Err(format!("`--save` has no folder {}", folder.display())),
        _ if path.exists() && !is_empty && Baseline::open(path).is_err() => {
            Err(format!("`--save` would replace {}, which is not a baseline", path.display()))
        }
        _ => Ok(()),
    }
}
