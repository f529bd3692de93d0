//! An engine that makes up valid outputs.

use fastrand::Rng;
use serde_json::{Map, Value};

use super::pattern;
use crate::base::const_text::hash_name;
use crate::data::types::TypeInfo;
use crate::spec::Amount;
use crate::{BoxError, Engine, EngineReply, EngineRequest, ExpectedOutput};

/// A `validate` fn is not in the schema, so values are drawn until one passes.
const MAX_DRAWS: usize = 500;
/// Below this depth a value is as small as it may be, which ends recursive types.
const FULL_DEPTH: usize = 6;
const MAX_DEPTH: usize = 64;
/// How far a count or a number goes beyond its least, unless the schema says less.
const MAX_EXTRA_ITEMS: u64 = 3;
const SPREAD: i128 = 100;

const WORDS: [&str; 8] = ["amber", "brook", "cedar", "dune", "ember", "fjord", "grove", "heath"];

/// An engine that makes up valid outputs from their schemas. The same seed, agent and inputs give the same outputs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Invented {
    seed: u64,
}

impl Invented {
    /// Another seed gives other values.
    pub fn new(seed: u64) -> Self {
        Self { seed }
    }
}

impl Engine for Invented {
    async fn run(&self, request: EngineRequest) -> Result<EngineReply, BoxError> {
        let inputs = request.artifacts().iter().map(|input| input.to_json()).collect::<Result<Value, _>>()?;
        let mut random = Rng::with_seed(hash_name(&format!("{} {} {inputs}", self.seed, request.contract().agent())));
        let mut reply = EngineReply::new();
        for output in request.contract().outputs() {
            let (schema, (least, most)) = (output.schema(), output.count().into_inner());
            let most = most.min(least.saturating_add(MAX_EXTRA_ITEMS as usize));
            for _ in 0..random.usize(least.max(1).min(most)..=most) {
                reply.values.extend(draw(output, &schema, &mut random)?.values);
            }
        }
        Ok(reply)
    }
}

pub(crate) fn invent(info: &'static TypeInfo) -> Result<crate::data::types::Value, String> {
    let reply = draw(&ExpectedOutput::new(info, Amount::One), &info.schema(), &mut Rng::with_seed(0))?;
    reply.values.into_iter().next().ok_or_else(String::new)
}

fn draw(output: &ExpectedOutput, schema: &Value, random: &mut Rng) -> Result<EngineReply, String> {
    if let Some(question) = output.question() {
        // The fourth power makes one option stand out, as in most real answers.
        let options = question.options().iter().map(|(name, _)| (*name, 0.001 + 0.999 * random.f64().powi(4)));
        let answer = serde_json::json!({ "probabilities": Value::from_iter(options) });
        return EngineReply::new().with_json(output, &answer).map_err(|error| error.to_string());
    }
    let mut draw = || EngineReply::new().with_json(output, &Inventor { root: schema, random }.value(schema, 0));
    let outcome = (1..MAX_DRAWS).find_map(|_| draw().ok()).map_or_else(draw, Ok);
    outcome.map_err(|error| format!("none of {MAX_DRAWS} invented values was valid, so script this reply: {error}"))
}

struct Inventor<'a> {
    root: &'a Value,
    random: &'a mut Rng,
}

impl Inventor<'_> {
    fn value(&mut self, schema: &Value, depth: usize) -> Value {
        if depth > MAX_DEPTH {
            return Value::Null;
        }
        let list = |keyword: &str| schema[keyword].as_array().map_or(&[][..], Vec::as_slice);
        if let Some(fixed) = schema.get("const").or_else(|| self.random.choice(list("enum"))) {
            return fixed.clone();
        }
        let referenced = schema["$ref"].as_str().and_then(|to| self.root.pointer(to.strip_prefix('#')?));
        let branches = ["oneOf", "anyOf"].map(|keyword| self.branch(list(keyword), depth));
        let mut value = self.own(schema, depth);
        // serde's `flatten` and tagged enums spread one object over several parts.
        for part in referenced.into_iter().chain(branches.into_iter().flatten()).chain(list("allOf")) {
            match (&mut value, self.value(part, depth + 1)) {
                (Value::Object(fields), Value::Object(more)) => fields.extend(more),
                (_, other) => value = other,
            }
        }
        value
    }

    fn branch<'s>(&mut self, branches: &'s [Value], depth: usize) -> Option<&'s Value> {
        let ending = branches.iter().find(|branch| depth > FULL_DEPTH && !branch.to_string().contains("\"$ref\""));
        ending.or_else(|| self.random.choice(branches))
    }

    fn own(&mut self, schema: &Value, depth: usize) -> Value {
        let types = &schema["type"];
        match types.as_array().and_then(|names| self.random.choice(names)).unwrap_or(types).as_str() {
            Some("boolean") => self.random.bool().into(),
            Some("integer") => {
                let bound = |keyword: &str| schema[keyword].as_number().and_then(|number| number.as_i128());
                let least = bound("minimum").filter(|least| *least > 0 || bound("maximum").is_some_and(|it| it < 0));
                let least = least.unwrap_or(bound("maximum").map_or(0, |most| most.min(0)));
                let number =
                    self.random.i128(least..=bound("maximum").unwrap_or(i128::MAX).clamp(least, least + SPREAD));
                serde_json::Number::from_i128(number).into()
            }
            Some("number") => {
                let most = schema["maximum"].as_f64();
                let least = schema["minimum"].as_f64().unwrap_or(most.map_or(0.0, |most| (most - 1.0).min(0.0)));
                let (share, most) = (f64::from(self.random.u8(..=100)) / 100.0, most.unwrap_or(least + SPREAD as f64));
                (least * (1.0 - share) + most * share).into()
            }
            Some("string") => self.string(schema).into(),
            Some("array") => match schema["prefixItems"].as_array() {
                Some(members) => members.iter().map(|member| self.value(member, depth + 1)).collect(),
                None => {
                    (0..self.count(schema, "Items", depth)).map(|_| self.value(&schema["items"], depth + 1)).collect()
                }
            },
            Some("object") => self.object(schema, depth).into(),
            _ => Value::Null,
        }
    }

    fn object(&mut self, schema: &Value, depth: usize) -> Map<String, Value> {
        let properties = schema["properties"].as_object().into_iter().flatten();
        let mut fields: Map<_, _> = properties.map(|(name, it)| (name.clone(), self.value(it, depth + 1))).collect();
        let patterned = schema["patternProperties"].as_object().and_then(|patterns| patterns.iter().next());
        let entries = patterned.map_or(&schema["additionalProperties"], |(_, entries)| entries);
        if entries.is_object() && fields.is_empty() {
            for n in 0..self.count(schema, "Properties", depth) {
                let key = if patterned.is_some() { n.to_string() } else { format!("{}{n}", self.word()) };
                fields.insert(key, self.value(entries, depth + 1));
            }
        }
        fields
    }

    fn count(&mut self, schema: &Value, noun: &str, depth: usize) -> u64 {
        let least = schema[format!("min{noun}")].as_u64().unwrap_or(0);
        let most = schema[format!("max{noun}")].as_u64().unwrap_or(u64::MAX).clamp(least, least + MAX_EXTRA_ITEMS);
        if depth > FULL_DEPTH { least } else { self.random.u64(least..=most) }
    }

    fn word(&mut self) -> &'static str {
        WORDS[self.random.usize(..WORDS.len())]
    }

    fn string(&mut self, schema: &Value) -> String {
        let (word, day) = (self.word(), self.random.u8(10..=28));
        let mut text = match schema["format"].as_str().unwrap_or_default() {
            "uuid" => uuid::Builder::from_random_bytes(self.random.u128(..).to_le_bytes()).into_uuid().to_string(),
            "date-time" => format!("2025-01-{day}T12:00:00Z"),
            "partial-date-time" => format!("2025-01-{day}T12:00:00"),
            "zoned-date-time" => format!("2025-01-{day}T12:00:00+00:00[UTC]"),
            "date" => format!("2025-01-{day}"),
            "time" | "partial-time" => format!("12:{day}:00"),
            "duration" => format!("PT{day}S"),
            "uri" => format!("https://example.com/{word}"),
            "ip" | "ipv4" => format!("192.0.2.{day}"),
            "ipv6" => format!("2001:db8::{day}"),
            // As much of a GIF as tells it from other files.
            "data-url" => "data:image/gif;base64,R0lGODlhAQABAAAAADs=".to_owned(),
            _ => (schema["pattern"].as_str().and_then(|pattern| pattern::matching(pattern, self.random)))
                .unwrap_or_else(|| format!("{word} {}", self.word())),
        };
        let length = |keyword: &str| schema[keyword].as_u64().and_then(|length| usize::try_from(length).ok());
        let missing = length("minLength").unwrap_or(0).saturating_sub(text.chars().count());
        text.extend(std::iter::repeat_n(text.chars().last().unwrap_or('a'), missing));
        text.chars().take(length("maxLength").unwrap_or(usize::MAX)).collect()
    }
}
