//! Reads a file of cases by the types of an agent or a workflow, and of its judges.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Map, Value as Json};

use crate::data::input::Decimal;
use crate::data::types::TypeInfo;
use crate::eval::json_evaluation::{CaseTypes, JsonCase, JsonJudge, Member};
use crate::{Error, Flock, Result};

/// A file of cases, and what they are for.
pub struct CaseFile<'a> {
    /// Its name says its format.
    pub path: &'a Path,
    /// The decimal mark of a table, if it is known.
    pub decimal: Option<Decimal>,
    /// `None` for the whole workflow.
    pub agent: Option<&'a str>,
    /// The types that may be published to the whole workflow.
    pub workflow_inputs: Vec<&'static TypeInfo>,
    /// With any, a case need not expect anything.
    pub judges: &'a [JsonJudge],
}

/// What a [`CaseFile`] holds.
pub struct Cases {
    /// What each expects is null if it is only for judges.
    pub cases: Vec<JsonCase>,
    /// For each case, the values that only a judge consumes, by type name.
    pub references: Vec<Json>,
    /// What the file has that is not used.
    pub notes: Vec<String>,
}

impl CaseFile<'_> {
    /// Reads the cases by the types of `flock`.
    pub fn read(&self, flock: &Flock) -> Result<Cases> {
        let (inputs, outputs) = self.inputs_and_outputs(flock)?;
        let mut references = Vec::<Member>::new();
        for member in self.judges.iter().flat_map(|judge| Member::inputs_of(judge.agent.declared)) {
            if inputs.iter().chain(&outputs).chain(&references).all(|known| known.info.name != member.info.name) {
                references.push(member);
            }
        }
        let with_sample = |member: &Member| {
            let sample = crate::testing::invent(member.info).ok();
            let sample = sample.and_then(|value| value.info.methods.write_json(&*value.payload).ok());
            (Member { is_optional: true, ..*member }, sample)
        };
        let expected = outputs.iter().chain(&references).map(with_sample).collect();
        let types = CaseTypes { inputs, expected, needs_expected: self.judges.is_empty() };
        let dataset = types.open(self.path, self.decimal)?;

        let mut cases = Cases { cases: Vec::new(), references: Vec::new(), notes: dataset.notes().to_vec() };
        for case in &dataset {
            let mut expected = case.expected().as_object().cloned().unwrap_or_default();
            let for_judges = take_references(&mut expected, &references).map_err(|why| Error::File {
                action: "read",
                path: self.path.to_owned(),
                source: format!("`{}`: {why}", case.name()).into(),
            })?;
            let expected = match &outputs[..] {
                _ if expected.is_empty() => Json::Null,
                // As a Rust program has it, so that the two can share a baseline.
                [only] if !expected[only.info.name].is_null() => expected[only.info.name].take(),
                _ => expected.into(),
            };
            cases.cases.push(JsonCase { name: case.name().to_owned(), inputs: case.input().clone(), expected });
            cases.references.push(for_judges);
        }
        Ok(cases)
    }

    fn inputs_and_outputs(&self, flock: &Flock) -> Result<(Vec<Member>, Vec<Member>)> {
        let runtime = flock.runtime();
        if let Some(name) = self.agent {
            let spec = runtime.agent(name).ok_or_else(|| Error::UnknownAgent(name.to_owned()))?.declared;
            return Ok((Member::inputs_of(spec), spec.outputs.iter().map(Member::of_output).collect()));
        }
        let is_judge = |agent| self.judges.iter().any(|judge| Arc::ptr_eq(&judge.agent, agent));
        let agents =
            Vec::from_iter(runtime.outer_agents().iter().filter(|agent| !is_judge(agent)).map(|agent| agent.declared));
        let slots = || agents.iter().flat_map(|agent| agent.gates).flat_map(|gate| gate.slots);
        let types = Vec::from_iter(self.workflow_inputs.iter().filter(|info| slots().any(|slot| slot.info.is(info))));
        let inputs = types.iter().map(|info| Member { info, count: Some(1), is_optional: types.len() > 1 });
        let mut outputs = Vec::<Member>::new();
        for output in agents.iter().flat_map(|agent| agent.outputs) {
            if outputs.iter().all(|known| !known.info.is(output.info)) {
                outputs.push(Member::of_output(output));
            }
        }
        Ok((inputs.collect(), outputs))
    }
}

/// Moves the values that only judges consume out of `expected`. Unlike an expected output, each must be whole.
fn take_references(expected: &mut Map<String, Json>, references: &[Member]) -> Result<Json, String> {
    let mut taken = Map::new();
    for member in references {
        let name = member.info.name;
        let Some(given) = expected.shift_remove(name) else {
            match member.is_optional {
                true => continue,
                false => return Err(format!("a judge consumes `{name}`, so give one in what the case expects")),
            }
        };
        for value in member.values_in(&given) {
            member.info.read_json(value).map_err(|error| error.to_string())?;
        }
        taken.insert(name.to_owned(), given);
    }
    Ok(taken.into())
}
