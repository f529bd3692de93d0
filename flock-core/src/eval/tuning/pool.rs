//! The training cases that may become examples, and the sets that are drawn from them.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use foldhash::HashSet;

use crate::agent::journal::canonical_json;
use crate::agent::registered::RegisteredAgent;
use crate::eval::labels::Labels;
use crate::{AnyArtifact, Error, Example, Result};

pub(super) struct Pool {
    /// The examples whose outputs have the same labels stand together. None of these is empty.
    classes: Vec<Vec<Example>>,
    left_out: usize,
}

impl Pool {
    /// An input of `validation` is left out, since as an example it would be scored for repeating its own answer.
    pub(super) fn new(agent: &RegisteredAgent, train: Vec<Example>, validation: &[Example]) -> Result<Self> {
        if let Some(problem) = agent.with_examples(train.as_slice().into()).teaching_problems.first() {
            return Err(Error::InvalidArgument(format!("the training cases cannot be examples: {problem}")));
        }
        let mut seen: HashSet<_> = validation.iter().map(inputs_as_text).collect::<Result<_>>()?;
        for own in agent.contract.examples() {
            if seen.contains(&inputs_as_text(own)?) {
                let problem = "one of the agent's examples is a validation case, which would flatter them";
                return Err(Error::InvalidArgument(format!("{problem}: validate on others, or tune it without them")));
            }
        }
        let mut classes = BTreeMap::<_, Vec<_>>::new();
        let mut left_out = 0;
        for example in train {
            if seen.insert(inputs_as_text(&example)?) {
                let labels: Vec<_> = example.outputs().iter().map(labels_of).collect::<Result<_>>()?;
                classes.entry(labels).or_default().push(example);
            } else {
                left_out += 1;
            }
        }
        if classes.is_empty() {
            let problem = "there is no training case apart from the validation cases: divide them with `split`";
            return Err(Error::InvalidArgument(problem.to_owned()));
        }
        Ok(Self { classes: classes.into_values().collect(), left_out })
    }

    /// How many training cases have the input of a validation case, or of an earlier training case.
    pub(super) fn left_out(&self) -> usize {
        self.left_out
    }

    /// Draws `count` sets, less those that repeat an earlier one. Their order counts, as it does for a model.
    pub(super) fn draw_sets(&self, size: usize, count: usize, seed: u64) -> impl Iterator<Item = Arc<[Example]>> {
        let mut random = Rng::with_seed(seed);
        let mut drawn = HashSet::default();
        let sets = (0..count).map(move |_| self.draw(size, &mut random));
        sets.filter(move |set| drawn.insert(Example::digest_of(set)))
    }

    /// Takes from each class in turn, since a model leans towards the label that its examples have most often.
    fn draw(&self, size: usize, random: &mut Rng) -> Arc<[Example]> {
        let mut classes: Vec<_> = self.classes.iter().map(Vec::from_iter).collect();
        random.shuffle(&mut classes);
        let mut with_turns = Vec::new();
        for mut class in classes {
            random.shuffle(&mut class);
            with_turns.extend(class.into_iter().enumerate());
        }
        with_turns.sort_by_key(|(turn, _)| *turn);
        with_turns.truncate(size);
        random.shuffle(&mut with_turns);
        with_turns.into_iter().map(|(_, example)| example.clone()).collect()
    }
}

fn inputs_as_text(example: &Example) -> Result<Vec<String>> {
    canonical_json::of_values(&example.input_values())
}

/// The choice of a decision, or the value of an enum or a `bool`, as the output or as a field of it.
fn labels_of(output: &AnyArtifact) -> Result<Vec<String>> {
    let json = output.to_json()?;
    let label = |(field, labels): (Option<String>, Labels)| {
        labels.find(field.map_or(&json, |field| &json[field])).map(str::to_owned)
    };
    Ok(Labels::all_in(output.header().info).into_iter().filter_map(label).collect())
}
