//! An engine that makes up valid outputs.

use fastrand::Rng;
use serde_json::{Map, Value};

use super::pattern;
use crate::base::const_text::hash_name;
use crate::data::types::{self, TypeInfo};
use crate::spec::Amount;
use crate::{BoxError, Engine, EngineReply, EngineRequest, ExpectedOutput};

/// How many values are tried for one output. The schema shows no `validate` fn or `check`, so a value may fail those.
const MAX_DRAWS: usize = 500;
/// Values that are nested deeper than this are as small as their schema allows, so that recursive types end.
const SHRINK_DEPTH: usize = 6;
/// Values that are nested deeper than this are `null`.
const MAX_DEPTH: usize = 64;
/// How many items a collection or a fan-out may have beyond its minimum.
const MAX_EXTRA_ITEMS: u64 = 3;
/// How far an integer, or a float that has no maximum, may lie above the start of its range.
const NUMBER_SPREAD: i128 = 100;

const WORDS: [&str; 8] = ["amber", "brook", "cedar", "dune", "ember", "fjord", "grove", "heath"];

/// An engine that makes up valid outputs from their schemas. The same seed, agent and inputs give the same outputs.
///
/// ```
/// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctests/flock.rs"));
/// use flock::prelude::*;
/// use flock::testing::Invented;
///
/// #[flock_type]
/// struct Essay(String);
///
/// #[flock_type]
/// struct Grade {
///     #[flock(range(min = 1, max = 5))]
///     stars: u8,
/// }
///
/// #[agent(consumes(Essay), publishes(Grade))]
/// struct Critic;
///
/// # #[tokio::main] async fn main() -> flock::Result<()> {
/// let flock = Flock::builder().agent(Critic).engine(Invented::new(1)).build().await?;
/// let grade: Grade = flock.call(Essay("Bees hum.".into())).await?;
/// assert!((1..=5).contains(&grade.stars));
/// # Ok(()) }
/// ```
#[doc(alias("mock", "fake"))]
#[derive(Clone, Copy, Debug, Default)]
pub struct Invented {
    seed: u64,
}

impl Invented {
    /// An engine with this seed. A different seed gives different values.
    pub fn new(seed: u64) -> Self {
        Self { seed }
    }
}

impl Engine for Invented {
    async fn run(&self, request: EngineRequest) -> Result<EngineReply, BoxError> {
        let inputs = request.artifacts().iter().map(|input| input.to_json()).collect::<Result<Value, _>>()?;
        let mut rng = Rng::with_seed(hash_name(&format!("{} {} {inputs}", self.seed, request.contract().agent())));
        let mut reply = EngineReply::new();
        for output in request.contract().outputs() {
            let schema = output.schema();
            let (min, max) = output.count().into_inner();
            let max = max.min(min.saturating_add(MAX_EXTRA_ITEMS as usize));
            // At least one value is produced, if the count allows any.
            let min = min.max(1).min(max);
            for item in 0..rng.usize(min..=max) {
                reply.values.push(draw(output, item, &schema, &mut rng)?);
            }
        }
        Ok(reply)
    }

    fn describe(&self) -> String {
        format!("{self:?}")
    }
}

/// A valid value of a type, which is the same on every call.
pub(crate) fn invent(info: &'static TypeInfo) -> Result<types::Value, String> {
    draw(&ExpectedOutput::new(info, Amount::One), 0, &info.schema(), &mut Rng::with_seed(0))
}

/// A random `item`-th value for `output` that passes its validation.
fn draw(output: &ExpectedOutput, item: usize, schema: &Value, rng: &mut Rng) -> Result<types::Value, String> {
    if let Some(question) = output.question() {
        // The fourth power makes one option stand out, as in most real answers.
        let options = question.options().iter().map(|(name, _)| (*name, 0.001 + 0.999 * rng.f64().powi(4)));
        let answer = serde_json::json!({ "probabilities": Value::from_iter(options) });
        return output.read(&answer, item).map_err(|error| error.to_string());
    }
    let mut texts = Vec::new();
    for input in output.checks.iter().filter_map(|checks| checks.inputs_of(item)).flatten() {
        collect_texts(input.to_json().map_err(|error| error.to_string())?, &mut texts);
    }
    let mut try_once = || {
        // Most checks hold a quotation to its source, and no made-up text would pass that.
        let quotable = if !texts.is_empty() && rng.bool() { &texts[..] } else { &[] };
        output.read(&ValueGenerator { root: schema, quotable, rng }.value(schema, 0), item)
    };
    for _ in 1..MAX_DRAWS {
        if let Ok(value) = try_once() {
            return Ok(value);
        }
    }
    try_once().map_err(|error| format!("none of {MAX_DRAWS} invented values was valid, so script this reply: {error}"))
}

fn collect_texts(json: Value, texts: &mut Vec<String>) {
    match json {
        Value::String(text) => texts.push(text),
        Value::Array(items) => items.into_iter().for_each(|item| collect_texts(item, texts)),
        Value::Object(fields) => fields.into_values().for_each(|field| collect_texts(field, texts)),
        _ => {}
    }
}

/// Generates random JSON that fits a JSON Schema.
struct ValueGenerator<'a> {
    /// The whole schema, in which each `$ref` is resolved.
    root: &'a Value,
    /// If there are any, they take the place of made-up text.
    quotable: &'a [String],
    rng: &'a mut Rng,
}

impl ValueGenerator<'_> {
    fn value(&mut self, schema: &Value, depth: usize) -> Value {
        if depth > MAX_DEPTH {
            return Value::Null;
        }
        let list = |keyword: &str| schema[keyword].as_array().map_or(&[][..], Vec::as_slice);
        if let Some(fixed) = schema.get("const").or_else(|| self.rng.choice(list("enum"))) {
            return fixed.clone();
        }
        let referenced = schema["$ref"].as_str().and_then(|target| self.root.pointer(target.strip_prefix('#')?));
        let variants = ["oneOf", "anyOf"].map(|keyword| self.choose_variant(list(keyword), depth));
        let mut value = self.value_of_type(schema, depth);
        // serde's `flatten` and tagged enums spread one object over several parts.
        for part in referenced.into_iter().chain(variants.into_iter().flatten()).chain(list("allOf")) {
            match (&mut value, self.value(part, depth + 1)) {
                (Value::Object(fields), Value::Object(more)) => fields.extend(more),
                (_, other) => value = other,
            }
        }
        value
    }

    /// Picks one schema of a `oneOf` or `anyOf`. Deep in a value, it prefers one that cannot recurse.
    fn choose_variant<'s>(&mut self, variants: &'s [Value], depth: usize) -> Option<&'s Value> {
        if depth > SHRINK_DEPTH
            && let Some(leaf) = variants.iter().find(|variant| !variant.to_string().contains("\"$ref\""))
        {
            return Some(leaf);
        }
        self.rng.choice(variants)
    }

    /// A value for the schema's `type` keyword, without regard to `$ref`, `oneOf`, `anyOf` and `allOf`.
    fn value_of_type(&mut self, schema: &Value, depth: usize) -> Value {
        let types = &schema["type"];
        match types.as_array().and_then(|names| self.rng.choice(names)).unwrap_or(types).as_str() {
            Some("boolean") => self.rng.bool().into(),
            Some("integer") => self.integer(schema),
            Some("number") => self.float(schema).into(),
            Some("string") => self.string(schema).into(),
            Some("array") => match schema["prefixItems"].as_array() {
                Some(items) => items.iter().map(|item| self.value(item, depth + 1)).collect(),
                None => {
                    (0..self.count(schema, "Items", depth)).map(|_| self.value(&schema["items"], depth + 1)).collect()
                }
            },
            Some("object") => self.object(schema, depth).into(),
            _ => Value::Null,
        }
    }

    fn integer(&mut self, schema: &Value) -> Value {
        let bound = |keyword: &str| schema[keyword].as_number().and_then(|number| number.as_i128());
        let maximum = bound("maximum");
        // The range starts at 0 if the bounds allow that.
        let min = match bound("minimum") {
            Some(minimum) if minimum > 0 || maximum.is_some_and(|maximum| maximum < 0) => minimum,
            _ => maximum.map_or(0, |maximum| maximum.min(0)),
        };
        let max = maximum.unwrap_or(i128::MAX).clamp(min, min + NUMBER_SPREAD);
        serde_json::Number::from_i128(self.rng.i128(min..=max)).into()
    }

    fn float(&mut self, schema: &Value) -> f64 {
        let maximum = schema["maximum"].as_f64();
        let min = schema["minimum"].as_f64().unwrap_or(maximum.map_or(0.0, |maximum| (maximum - 1.0).min(0.0)));
        let max = maximum.unwrap_or(min + NUMBER_SPREAD as f64);
        let fraction = f64::from(self.rng.u8(..=100)) / 100.0;
        min * (1.0 - fraction) + max * fraction
    }

    fn object(&mut self, schema: &Value, depth: usize) -> Map<String, Value> {
        let properties = schema["properties"].as_object().into_iter().flatten();
        let mut fields: Map<_, _> =
            properties.map(|(name, property)| (name.clone(), self.value(property, depth + 1))).collect();
        // A map has no `properties`. One with integer keys has `patternProperties`.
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

    /// A size between the keywords `min{noun}` and `max{noun}`, where `noun` is `Items` or `Properties`.
    fn count(&mut self, schema: &Value, noun: &str, depth: usize) -> u64 {
        let min = schema[format!("min{noun}")].as_u64().unwrap_or(0);
        let max = schema[format!("max{noun}")].as_u64().unwrap_or(u64::MAX).clamp(min, min + MAX_EXTRA_ITEMS);
        if depth > SHRINK_DEPTH { min } else { self.rng.u64(min..=max) }
    }

    fn word(&mut self) -> &'static str {
        WORDS[self.rng.usize(..WORDS.len())]
    }

    fn string(&mut self, schema: &Value) -> String {
        let word = self.word();
        let day = self.rng.u8(10..=28);
        let mut text = match schema["format"].as_str().unwrap_or_default() {
            "uuid" => uuid::Builder::from_random_bytes(self.rng.u128(..).to_le_bytes()).into_uuid().to_string(),
            "date-time" => format!("2025-01-{day}T12:00:00Z"),
            "partial-date-time" => format!("2025-01-{day}T12:00:00"),
            "zoned-date-time" => format!("2025-01-{day}T12:00:00+00:00[UTC]"),
            "date" => format!("2025-01-{day}"),
            "time" | "partial-time" => format!("12:{day}:00"),
            "duration" => format!("PT{day}S"),
            "uri" => format!("https://example.com/{word}"),
            "ip" | "ipv4" => format!("192.0.2.{day}"),
            "ipv6" => format!("2001:db8::{day}"),
            // Just enough of a PDF or a GIF for its format to be recognised.
            "data-url" if schema["contentMediaType"] == "application/pdf" => {
                "data:application/pdf;base64,JVBERi0xLjcK".to_owned()
            }
            "data-url" => "data:image/gif;base64,R0lGODlhAQABAAAAADs=".to_owned(),
            _ => {
                let from_pattern =
                    schema["pattern"].as_str().and_then(|pattern| pattern::matching_string(pattern, self.rng));
                let text = from_pattern.or_else(|| self.rng.choice(self.quotable).cloned());
                text.unwrap_or_else(|| format!("{word} {}", self.word()))
            }
        };
        let length = |keyword: &str| schema[keyword].as_u64().and_then(|length| usize::try_from(length).ok());
        let missing = length("minLength").unwrap_or(0).saturating_sub(text.chars().count());
        text.extend(std::iter::repeat_n(text.chars().last().unwrap_or('a'), missing));
        text.chars().take(length("maxLength").unwrap_or(usize::MAX)).collect()
    }
}
