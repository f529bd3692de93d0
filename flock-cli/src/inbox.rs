//! `inbox` and `answer`: the questions that runs have left in a store for people.

use std::process::ExitCode;
use std::time::SystemTime;

use flock_core::unstable::{Access, OperatorBuilder};
use flock_core::{Approval, ArtifactId, FlockType, InboxItem, Result};
use serde_json::json;

use crate::Exit;
use crate::arguments::Answer;
use crate::inspect::cascades_named;
use crate::run::refuse_temporal;
use crate::terminal::{plain, print, tell};

pub(crate) async fn list(cascade: Option<String>, as_json: bool, flock: OperatorBuilder) -> Exit {
    let flock = flock.inspect().await?;
    let mut items = Vec::new();
    match cascade {
        Some(name) => {
            for cascade in cascades_named(&flock, &name).await? {
                items.extend(flock.inbox().correlation_id(cascade).await?);
            }
        }
        None => items = flock.inbox().await?,
    }
    if items.is_empty() {
        tell("Nothing waits for a person.");
        return Ok(ExitCode::SUCCESS);
    }
    let texts = items.iter().map(if as_json { to_json_line } else { describe });
    print(texts.collect::<Result<Vec<_>>>()?.join("\n"))
}

fn to_json_line(item: &InboxItem) -> Result<String> {
    let json = json!({
        "id": item.id(),
        "subject": { "type": item.subject().type_name(), "payload": item.subject().to_json()? },
        "agent": item.agent(),
        "run_id": item.run_id(),
        "correlation_id": item.correlation_id(),
        "outermost_correlation_id": item.subject().outermost_correlation_id(),
        "answer_type": item.answer_type(),
        "answer_schema": item.answer_schema(),
        "answerers": item.answerers(),
        "deadline": item.deadline().map(timestamp),
    });
    Ok(json.to_string())
}

fn describe(item: &InboxItem) -> Result<String> {
    let subject = item.subject();
    let mut lines = vec![
        format!("{}  {} asks, in the cascade {}", item.id(), item.agent(), subject.outermost_correlation_id()),
        format!("  About     {} {}", subject.type_name(), subject.to_json()?),
        match item.answer_type() {
            Approval::NAME => "  Answer    with --approve, or --deny REASON".to_owned(),
            name if subject.is_inner() => {
                format!("  Answer    with the JSON of {name}, whose schema `inbox --json` has")
            }
            name => format!("  Answer    with the JSON of {name}, which `schema {name}` describes"),
        },
    ];
    if !item.answerers().is_empty() {
        lines.push(format!("  For       {}", item.answerers().join(" or ")));
    }
    if let Some(deadline) = item.deadline() {
        let remark = if deadline <= SystemTime::now() { ", which has passed" } else { "" };
        lines.push(format!("  Deadline  {}{remark}", timestamp(deadline)));
    }
    // A line break in a name must not begin what looks like another question.
    Ok(lines.iter().map(|line| plain(line.replace('\n', " ")) + "\n").collect())
}

fn timestamp(time: SystemTime) -> String {
    use std::fmt::Write;

    let mut text = String::new();
    // It fails after the year 9999, where `to_string` would panic.
    write!(text, "{}", humantime::format_rfc3339_seconds(time)).map_or("after the year 9999".to_owned(), |()| text)
}

pub(crate) async fn answer(Answer { question, json, deny, by, .. }: Answer, flock: OperatorBuilder) -> Exit {
    refuse_temporal(&flock)?;
    let access = Access::unrestricted(flock.resume_to_answer().await?);
    let id = ArtifactId::from(question);
    let item = access.question(id.clone()).await?;
    let payload = match json {
        Some(json) => json,
        None if item.answer_type() != Approval::NAME => {
            let wanted = item.answer_type();
            return Err(format!("`--approve` and `--deny` are for tool calls: give the JSON of {wanted}").into());
        }
        None => serde_json::to_string(&deny.map_or_else(Approval::granted, Approval::denied))?,
    };
    access.answer_while_closing(id, &payload, by.as_deref()).await?;
    print(plain(format_args!("Answered. {} goes on with the same `run` as before, or with `retry`.", item.agent())))
}
