//! Tells whether a type is still the one that examples were tuned for.

use serde_json::{Value as Json, json};
use uuid::Uuid;

use crate::QuestionKind;
use crate::data::types::TypeInfo;

/// Hashes what a type's values can be. Saved files have these hashes, so they must never change.
pub(super) fn digest(info: &TypeInfo) -> String {
    let mut shape = match info.question {
        Some(question) => {
            let options: Vec<_> = question.options().iter().map(|(name, _)| name).collect();
            json!({ "options": options, "is_checklist": question.kind() == QuestionKind::Checklist })
        }
        None => json!({ "schema": info.schema(), "version": info.version }),
    };
    remove_comments(&mut shape);
    shape.sort_all_objects();
    Uuid::new_v5(&Uuid::NAMESPACE_OID, shape.to_string().as_bytes()).simple().to_string()
}

/// Rewrites a schema as it would be if its type had no doc comments.
fn remove_comments(schema: &mut Json) {
    match schema {
        Json::Object(keywords) => {
            // A field that is called `description` has a schema here, and never a text.
            keywords.retain(|key, value| !(matches!(key.as_str(), "description" | "title") && value.is_string()));
            keywords.values_mut().for_each(remove_comments);
            list_unit_variants(keywords);
        }
        Json::Array(items) => items.iter_mut().for_each(remove_comments),
        _ => {}
    }
}

/// An enum's variants without a comment stand in one `enum`, and each that has one in a `const` of a `oneOf`.
fn list_unit_variants(keywords: &mut serde_json::Map<String, Json>) {
    let mut names = Vec::new();
    if let Some(Json::Array(variants)) = keywords.get_mut("oneOf") {
        variants.retain(|variant| {
            let listed = variant["enum"].as_array().into_iter().flatten();
            let own: Vec<_> = listed.chain(variant.get("const")).cloned().collect();
            names.extend_from_slice(&own);
            own.is_empty()
        });
        if variants.is_empty() {
            keywords.remove("oneOf");
            keywords.insert("type".to_owned(), "string".into());
        }
    }
    if let Some(Json::Array(listed)) = keywords.remove("enum") {
        names.extend(listed);
    }
    if !names.is_empty() {
        names.sort_by_key(Json::to_string);
        keywords.insert("enum".to_owned(), names.into());
    }
}
