//! A question of the inbox as a form, and a filled form as its answer.
//!
//! A form is a flat object of texts, numbers, flags and choices. An answer that is no object becomes the one field
//! `value`, and a field of any other kind is typed as JSON text.

use flock_core::unstable::schema::{self, Field, Kind, Presence, Shape, join};
use flock_core::{Error, InboxItem, Result, ToolCall};
use rmcp::model::{ElicitRequest, ElicitRequestParams};
use serde_json::{Map, Value, json};

/// The one field of an answer that is no object.
const VALUE: &str = "value";
/// The rules that a form can state. The others are checked when the answer is given.
const RULES: [&str; 6] = ["minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"];
const FORMATS: [&str; 4] = ["date", "date-time", "email", "uri"];

pub(super) struct Form<'a> {
    question: &'a InboxItem,
    fields: Vec<FormField>,
    is_wrapped: bool,
}

struct FormField {
    name: String,
    schema: Value,
    is_required: bool,
    is_json_text: bool,
}

impl<'a> Form<'a> {
    pub(super) fn of(question: &'a InboxItem) -> Self {
        let whole = question.answer_schema();
        let shape = schema::read(question.answer_type(), &whole, &mut Vec::new()).unwrap_or(Shape::of(Kind::Any));
        match shape.kind {
            Kind::Object(mut fields) if fields.iter().all(|field| field.presence != Presence::Spread) => {
                // A person gives the choice of a decision, and not its probabilities.
                fields.retain(|field| question.decision().is_none() || field.presence == Presence::Required);
                Self { question, fields: fields.into_iter().map(FormField::new).collect(), is_wrapped: false }
            }
            _ => {
                let is_optional = shape.branches().iter().any(Shape::is_null);
                let presence = if is_optional { Presence::Nullable } else { Presence::Required };
                let field = FormField::new(Field { name: VALUE.to_owned(), shape, presence });
                Self { question, fields: vec![field], is_wrapped: true }
            }
        }
    }

    /// `refusal` says why the last answer was not taken.
    pub(super) fn request(&self, refusal: Option<&str>) -> Result<ElicitRequest> {
        let properties: Map<_, _> =
            self.fields.iter().map(|field| (field.name.clone(), field.schema.clone())).collect();
        let required: Vec<_> = self.fields.iter().filter(|field| field.is_required).map(|field| &field.name).collect();
        let schema = json!({ "type": "object", "properties": properties, "required": required });
        let requested_schema = serde_json::from_value(schema).map_err(|error| Error::Other(error.into()))?;

        let mut paragraphs = Vec::from_iter(refusal.map(|why| format!("That answer was not taken: {why}")));
        paragraphs.push(self.subject()?);
        if self.fields.iter().any(|field| field.is_json_text) {
            paragraphs.push(format!("The JSON Schema of the answer is {}", self.question.answer_schema()));
        }
        let message = paragraphs.join("\n\n");
        Ok(ElicitRequest::new(ElicitRequestParams::FormElicitationParams { meta: None, message, requested_schema }))
    }

    /// It is never shortened, since a person must see all that they approve.
    fn subject(&self) -> Result<String> {
        let agent = self.question.agent();
        let subject = self.question.subject();
        if let Ok(call) = subject.parse::<ToolCall>() {
            return Ok(format!("{agent} wants to call the tool {} with:\n{:#}", call.tool, call.arguments));
        }
        let asked = format!("{agent} asks about this {}:\n{:#}", subject.type_name(), subject.to_json()?);
        Ok(match self.question.answer_schema()["description"].as_str() {
            Some(wanted) => format!("{asked}\n{wanted}"),
            None => asked,
        })
    }

    /// The JSON text of the answer.
    pub(super) fn read(&self, content: Option<Value>) -> Result<String> {
        let mut content = content.and_then(|content| content.as_object().cloned()).unwrap_or_default();
        let mut answer = Map::new();
        for field in &self.fields {
            match content.remove(&field.name) {
                // Clients send a field that was left blank as empty text.
                Some(Value::String(text)) if text.is_empty() && !field.is_required => {}
                Some(Value::String(text)) if field.is_json_text => {
                    let not_json = |error| Error::InvalidArgument(format!("`{}` must be JSON: {error}", field.name));
                    answer.insert(field.name.clone(), serde_json::from_str(&text).map_err(not_json)?);
                }
                Some(value) => _ = answer.insert(field.name.clone(), value),
                None => {}
            }
        }
        let answer = if self.is_wrapped { answer.remove(VALUE).unwrap_or_default() } else { answer.into() };
        Ok(answer.to_string())
    }
}

impl FormField {
    fn new(Field { name, shape, presence }: Field) -> Self {
        let flat = flat_schema(&shape);
        let is_json_text = flat.is_none();
        let mut schema = flat.unwrap_or_else(|| json!({ "type": "string" }));
        let description = join(&shape.description, if is_json_text { "Written as JSON." } else { "" });
        if !description.is_empty() {
            schema["description"] = description.into();
        }
        Self { name, schema, is_required: presence == Presence::Required, is_json_text }
    }
}

/// Those other than null.
fn alternatives(shape: &Shape) -> Vec<&Shape> {
    shape.branches().iter().filter(|branch| !branch.is_null()).collect()
}

/// The schema of a form's field, if one can hold this shape.
fn flat_schema(shape: &Shape) -> Option<Value> {
    if let Some(words) = words(shape) {
        return Some(json!({ "type": "string", "enum": words }));
    }
    let [only] = alternatives(shape)[..] else { return None };
    let mut schema = match &only.kind {
        Kind::Scalar(name) => json!({ "type": name }),
        Kind::List(item) => json!({ "type": "array", "items": { "type": "string", "enum": words(item)? } }),
        _ => return None,
    };
    for (keyword, value) in &only.rules {
        let is_format = keyword == "format" && FORMATS.iter().any(|format| value == format);
        // The bounds of a whole number are `i64` in a form.
        let fits = value.is_i64() || schema["type"] == "number";
        if is_format || (RULES.contains(&keyword.as_str()) && fits) {
            schema[keyword] = value.clone();
        }
    }
    Some(schema)
}

/// The options of a shape that is one of several texts.
fn words(shape: &Shape) -> Option<Vec<&Value>> {
    let mut words = Vec::new();
    for branch in alternatives(shape) {
        let Kind::Choice(values) = &branch.kind else { return None };
        words.extend(values);
    }
    (!words.is_empty() && words.iter().all(|word| word.is_string())).then_some(words)
}
