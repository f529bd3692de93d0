//! The keywords that narrow a type, and how to say them in words.

use serde_json::{Map, Value};

use super::{Kind, Shape, join};

/// Gives a shape those of the `keywords` that apply to it. A union hands them to its branches.
pub(super) fn attach(shape: &mut Shape, keywords: &Map<String, Value>) {
    let applicable: &[&str] = match &mut shape.kind {
        Kind::Union(branches) => return branches.iter_mut().for_each(|branch| attach(branch, keywords)),
        Kind::Scalar("integer" | "number") => {
            &["format", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"]
        }
        Kind::Scalar("string") => &["format", "minLength", "maxLength", "pattern"],
        Kind::List(_) | Kind::Recursive(_) => &["minItems", "maxItems", "uniqueItems"],
        Kind::Map(_) => &["minProperties", "maxProperties"],
        _ => &[],
    };
    for keyword in applicable {
        // In draft 4, which MCP servers may use, an exclusive bound is a flag beside the bound.
        if let Some(value) = keywords.get(*keyword).filter(|it| !(keyword.starts_with("exclusive") && it.is_boolean()))
        {
            // A map travels as a list.
            shape.rules.insert(keyword.replace("Properties", "Items"), value.clone());
        }
    }
}

/// The description of a shape, followed by a sentence for each rule that is `wanted`.
pub(crate) fn restate(shape: &Shape, wanted: impl Fn(&str) -> bool) -> String {
    let rules = shape.rules.iter().filter(|(keyword, _)| wanted(keyword));
    let sentences = rules.filter_map(|(keyword, value)| sentence(&shape.kind, keyword, value));
    sentences.fold(shape.description.clone(), |text, sentence| join(&text, &sentence))
}

fn sentence(kind: &Kind, keyword: &str, value: &Value) -> Option<String> {
    let plural = if *value == 1 { "" } else { "s" };
    Some(match keyword {
        "minimum" => format!("At least {value}."),
        "maximum" => format!("At most {value}."),
        "exclusiveMinimum" => format!("Greater than {value}."),
        "exclusiveMaximum" => format!("Less than {value}."),
        "multipleOf" => format!("A multiple of {value}."),
        "minLength" => format!("At least {value} character{plural}."),
        "maxLength" => format!("At most {value} character{plural}."),
        "minItems" => format!("At least {value} item{plural}."),
        "maxItems" => format!("At most {value} item{plural}."),
        "uniqueItems" if *value == true => "No item twice.".to_owned(),
        "pattern" => format!("Must match the regular expression `{}`.", value.as_str()?),
        // A number's format, such as `uint32`, tells a model nothing that its bounds do not.
        "format" if matches!(kind, Kind::Scalar("string")) => format!("In the format `{}`.", value.as_str()?),
        _ => return None,
    })
}
