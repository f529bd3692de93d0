//! Scores: how right an output is, by a closure or by a judge.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::agent::registered::RegisteredAgent;
use crate::data::types::{TypeInfo, Value, Values};

/// What a score gives: a `bool`, or a number from 0 up, of which more is better.
#[diagnostic::on_unimplemented(message = "a score gives a `bool` or a number, and this gives `{Self}`")]
pub trait Score {
    #[doc(hidden)]
    fn into_number(self) -> f64;
}

impl Score for bool {
    fn into_number(self) -> f64 {
        self.into()
    }
}

macro_rules! score_for_numbers {
    ($($number:ty)*) => {$(
        impl Score for $number {
            fn into_number(self) -> f64 {
                self as f64
            }
        }
    )*};
}

score_for_numbers!(f32 f64 i8 i16 i32 i64 isize u8 u16 u32 u64 usize);

/// The error says why the outputs cannot be scored, and fails the case.
pub(super) type ReadOutputs<'a, Case, T> = Arc<dyn Fn(&Case, &[Value]) -> Result<T, String> + Send + Sync + 'a>;

/// One named score. `Case` is what it is told of a case.
pub(super) struct Scorer<'a, Case> {
    pub(super) name: String,
    /// The types of the outputs that it reads.
    pub(super) reads: Vec<&'static TypeInfo>,
    pub(super) judge: Option<Judge<'a>>,
    pub(super) apply: ReadOutputs<'a, Case, Scored>,
}

pub(super) enum Scored {
    Number(f64),
    /// The inputs of the scorer's judge.
    AskJudge(Vec<Value>),
}

#[derive(Clone)]
pub(super) struct Judge<'a> {
    pub(super) agent: Arc<RegisteredAgent>,
    /// Turns the judge's outputs into the score.
    pub(super) read_verdict: ReadOutputs<'a, (), f64>,
}

/// The scores of typed cases. They are tied to no dataset, so one list can serve several evaluations.
pub(super) struct Scores<'a, In, Expected>(Vec<Scorer<'a, super::Case<In, Expected>>>);

impl<'a, In: Sync + 'a, Expected: Sync + 'a> Scores<'a, In, Expected> {
    pub(super) fn add<Got: Values, S: Score>(
        &mut self,
        name: impl Into<String>,
        score: impl Fn(&In, &Expected, &Got) -> S + Send + Sync + 'a,
    ) {
        self.push(name.into(), None, move |input, expected, got| {
            Scored::Number(score(input, expected, got).into_number())
        });
    }

    pub(super) fn add_judge<Got: Values, Question: Values, Verdict: Values, S: Score>(
        &mut self,
        name: impl Into<String>,
        agent: Arc<RegisteredAgent>,
        ask: impl Fn(&In, &Expected, &Got) -> Question + Send + Sync + 'a,
        score: impl Fn(&Verdict) -> S + Send + Sync + 'a,
    ) {
        let read_verdict = Arc::new(move |_: &(), outputs: &[Value]| Ok(score(&pick(outputs)?).into_number()));
        self.push(name.into(), Some(Judge { agent, read_verdict }), move |input, expected, got| {
            let mut inputs = Vec::new();
            ask(input, expected, got).put(&mut inputs);
            Scored::AskJudge(inputs)
        });
    }

    fn push<Got: Values>(
        &mut self,
        name: String,
        judge: Option<Judge<'a>>,
        apply: impl Fn(&In, &Expected, &Got) -> Scored + Send + Sync + 'a,
    ) {
        let apply = Arc::new(move |case: &super::Case<In, Expected>, outputs: &[Value]| {
            Ok(apply(case.input(), case.expected(), &pick(outputs)?))
        });
        self.0.push(Scorer { name, reads: types_of::<Got>(), judge, apply });
    }

    /// The same scores, for the positions of `cases`.
    pub(super) fn bind(self, cases: &'a [super::Case<In, Expected>]) -> Vec<Scorer<'a, usize>> {
        let bind = |Scorer { name, reads, judge, apply }: Scorer<'a, _>| {
            let apply = Arc::new(move |position: &usize, outputs: &[Value]| apply(&cases[*position], outputs));
            Scorer { name, reads, judge, apply }
        };
        self.0.into_iter().map(bind).collect()
    }
}

impl<In, Expected> Default for Scores<'_, In, Expected> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<In, Expected> Clone for Scores<'_, In, Expected> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<Case> Clone for Scorer<'_, Case> {
    fn clone(&self) -> Self {
        Self {
            name: self.name.clone(),
            reads: self.reads.clone(),
            judge: self.judge.clone(),
            apply: self.apply.clone(),
        }
    }
}

fn types_of<T: Values>() -> Vec<&'static TypeInfo> {
    let mut types = Vec::new();
    T::list_types(&mut types);
    types
}

/// The outputs that make up a `T`, or why they do not.
pub(super) fn pick<T: Values>(outputs: &[Value]) -> Result<T, String> {
    let types = types_of::<T>();
    let of_type = |info: &'static TypeInfo| outputs.iter().filter(move |output| output.info.is(info));
    let mut values: VecDeque<_> = types.iter().copied().flat_map(of_type).cloned().collect();
    T::take(&mut values).filter(|_| values.is_empty()).ok_or_else(|| {
        let counts = types.iter().map(|info| describe_count(of_type(info).count(), info));
        format!("it gave {}", counts.collect::<Vec<_>>().join(" and "))
    })
}

/// Such as "no Reply", or "3 Reply (take a `Vec` to score several)".
pub(super) fn describe_count(count: usize, info: &TypeInfo) -> String {
    match count {
        0 => format!("no {}", info.name),
        1 => format!("1 {}", info.name),
        _ => format!("{count} {} (take a `Vec` to score several)", info.name),
    }
}
