//! From JSON Schema to [`Shape`].

use serde_json::{Map, Value};

use super::{Definition, Field, Kind, Presence, Shape, join, legal_name, type_of};

const MAX_DEPTH: usize = 64;
const MAX_PARTS: usize = 50_000;
/// Each union that a value must also satisfy multiplies its alternatives.
const MAX_ALTERNATIVES: usize = 5000;

type Keywords = Map<String, Value>;

/// Reads the schema of the type `name`, and adds the recursive types in it to `definitions`.
pub fn read(name: &str, schema: &Value, definitions: &mut Vec<Definition>) -> Result<Shape, String> {
    let first = definitions.len();
    let mut reader = Reader { root: schema, open: vec!["#"], recursive: Vec::new(), first, depth: 0, parts: 0 };
    let shape = reader.shape(schema)?;
    while let Some(&reference) = reader.recursive.get(definitions.len() - first) {
        reader.open.clone_from(&reader.recursive);
        let shape = reader.shape(reader.target(reference)?)?;
        let name = reference.rsplit_once('/').map_or(name, |(_, last)| last);
        let name = legal_name(name, |name| definitions.iter().any(|other| other.name == name));
        definitions.push(Definition { name, shape });
    }
    Ok(shape)
}

struct Reader<'a> {
    root: &'a Value,
    /// The references that are being inlined. To meet one of them again is recursion.
    open: Vec<&'a str>,
    recursive: Vec<&'a str>,
    /// The position of this schema's first definition.
    first: usize,
    depth: usize,
    parts: usize,
}

impl<'a> Reader<'a> {
    fn shape(&mut self, schema: &'a Value) -> Result<Shape, String> {
        self.parts += 1;
        if self.depth == MAX_DEPTH || self.parts > MAX_PARTS {
            return Err(format!("it nests deeper than {MAX_DEPTH} levels or has more than {MAX_PARTS} parts"));
        }
        self.depth += 1;
        let shape = match schema {
            Value::Object(keywords) => self.combined(keywords),
            Value::Bool(true) => Ok(Shape::of(Kind::Any)),
            _ => Err("it has a part that no value can satisfy".to_owned()),
        };
        self.depth -= 1;
        shape
    }

    /// serde's `flatten` and tagged enums spread one object over `properties`, `$ref`, `allOf` and `oneOf`.
    fn combined(&mut self, keywords: &'a Keywords) -> Result<Shape, String> {
        let mut shape = self.own(keywords)?;
        if let Some(reference) = keywords.get("$ref").and_then(Value::as_str) {
            let adds_fields = matches!(shape.kind, Kind::Object(_));
            shape = bounded_intersect(shape, self.referenced(reference, adds_fields)?)?;
        }
        for part in list(keywords, "allOf") {
            shape = bounded_intersect(shape, self.shape(part)?)?;
        }
        for keyword in ["oneOf", "anyOf"].into_iter().filter(|keyword| keywords.contains_key(*keyword)) {
            let branches = list(keywords, keyword).iter().map(|branch| self.shape(branch));
            shape = bounded_intersect(shape, union(branches.collect::<Result<_, _>>()?))?;
        }
        if shape.branches().is_empty() {
            return Err("it has an enum without variants".to_owned());
        }
        attach_rules(&mut shape, keywords);
        let description = keywords.get("description").and_then(Value::as_str).unwrap_or_default();
        shape.description = join(&description.split_whitespace().collect::<Vec<_>>().join(" "), &shape.description);
        Ok(shape)
    }

    fn referenced(&mut self, reference: &'a str, must_inline: bool) -> Result<Shape, String> {
        if self.open.contains(&reference) && !must_inline {
            let position = self.recursive.iter().position(|known| *known == reference).unwrap_or_else(|| {
                self.recursive.push(reference);
                self.recursive.len() - 1
            });
            return Ok(Shape::of(Kind::Recursive(self.first + position)));
        }
        self.open.push(reference);
        let shape = self.shape(self.target(reference)?);
        self.open.pop();
        shape
    }

    fn target(&self, reference: &str) -> Result<&'a Value, String> {
        let pointer = reference.strip_prefix('#').map(percent_encoding::percent_decode_str);
        let target = pointer.and_then(|pointer| self.root.pointer(&pointer.decode_utf8_lossy()));
        target.ok_or_else(|| format!("it refers to `{reference}`, which is not part of it"))
    }

    /// What `const`, `enum` and `type` say.
    fn own(&mut self, keywords: &'a Keywords) -> Result<Shape, String> {
        if keywords.contains_key("const") || keywords.contains_key("enum") {
            let values = keywords.get("const").into_iter().chain(list(keywords, "enum"));
            return Ok(union(values.map(constant).collect::<Result<_, _>>()?));
        }
        let types: Vec<&str> = match keywords.get("type") {
            Some(Value::String(name)) => vec![name],
            Some(Value::Array(names)) => names.iter().filter_map(Value::as_str).collect(),
            _ if keywords.contains_key("properties") || !list(keywords, "required").is_empty() => vec!["object"],
            _ => return Ok(Shape::of(Kind::Any)),
        };
        // As OpenAPI 3.0 writes it, from which many MCP servers are made.
        let or_null =
            (keywords.get("nullable") == Some(&Value::Bool(true)) && !types.contains(&"null")).then_some("null");
        let kinds = types.into_iter().chain(or_null).map(|name| match name {
            "object" => self.object(keywords),
            "array" => self.array(keywords),
            _ => {
                let known = ["null", "boolean", "integer", "number", "string"].into_iter().find(|known| *known == name);
                known.map(Kind::Scalar).ok_or_else(|| format!("it has the unknown type `{name}`"))
            }
        });
        Ok(union(kinds.map(|kind| kind.map(Shape::of)).collect::<Result<_, _>>()?))
    }

    fn array(&mut self, keywords: &'a Keywords) -> Result<Kind, String> {
        // Draft 7 lists the members of a tuple under `items`.
        let members = list(keywords, if keywords.contains_key("prefixItems") { "prefixItems" } else { "items" });
        if members.is_empty() {
            return Ok(Kind::List(Box::new(self.shape(keywords.get("items").unwrap_or(&Value::Bool(true)))?)));
        }
        let fields = members.iter().zip(0..).map(|(member, n)| Ok(Field::required(n.to_string(), self.shape(member)?)));
        fields.collect::<Result<_, _>>().map(Kind::Tuple)
    }

    fn object(&mut self, keywords: &'a Keywords) -> Result<Kind, String> {
        let mut fields = Vec::new();
        for (name, schema) in keywords.get("properties").and_then(Value::as_object).into_iter().flatten() {
            let mut shape = self.shape(schema)?;
            let presence = if list(keywords, "required").iter().any(|required| required == name) {
                Presence::Required
            } else if shape.branches().iter().any(Shape::is_null) {
                Presence::Nullable
            } else {
                Presence::Defaulted
            };
            if let Some(default) = schema.get("default").filter(|default| !default.is_null()) {
                shape.description = join(&shape.description, &format!("The default is {default}."));
            }
            fields.push(Field { name: name.clone(), shape, presence });
        }
        for name in list(keywords, "required").iter().filter_map(Value::as_str) {
            if keywords.get("properties").and_then(|described| described.get(name)).is_none() {
                fields.push(Field::required(name, Shape::of(Kind::Any)));
            }
        }
        Ok(match self.free_entries(keywords)? {
            Some(map) if fields.is_empty() => map,
            Some(map) => with_spread(fields, map),
            None => Kind::Object(fields),
        })
    }

    /// The map of an object's keys that are not listed, if it has any.
    fn free_entries(&mut self, keywords: &'a Keywords) -> Result<Option<Kind>, String> {
        let mut key = Shape::of(Kind::Scalar("string"));
        let patterned = keywords.get("patternProperties").and_then(Value::as_object).and_then(|all| all.iter().next());
        let free = keywords.get("additionalProperties").or(keywords.get("unevaluatedProperties"));
        let value = match (patterned, free) {
            (Some((pattern, value)), _) => {
                key.rules.insert("pattern".to_owned(), pattern.as_str().into());
                value
            }
            (None, Some(value)) if *value != false => value,
            _ => return Ok(None),
        };
        if let Some(names) = keywords.get("propertyNames") {
            key = intersect(key, self.shape(names)?);
        }
        Ok(Some(Kind::Map(Box::new([Field::required("key", key), Field::required("value", self.shape(value)?)]))))
    }
}

/// Gives a shape those of the `keywords` that apply to it. A union hands them to its branches.
fn attach_rules(shape: &mut Shape, keywords: &Keywords) {
    let applicable: &[&str] = match &mut shape.kind {
        Kind::Union(branches) => return branches.iter_mut().for_each(|branch| attach_rules(branch, keywords)),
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

fn list<'a>(keywords: &'a Keywords, keyword: &str) -> &'a [Value] {
    keywords.get(keyword).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

fn constant(value: &Value) -> Result<Shape, String> {
    match value {
        Value::Null => Ok(Shape::of(Kind::Scalar("null"))),
        Value::Array(_) | Value::Object(_) => Err(format!("it has the constant {value}, which is not a scalar")),
        _ => Ok(Shape::of(Kind::Choice(vec![value.clone()]))),
    }
}

fn with_spread(mut fields: Vec<Field>, map: Kind) -> Kind {
    let name = legal_name("other_fields", |name| fields.iter().any(|field| field.name == name));
    fields.push(Field { name, shape: Shape::of(map), presence: Presence::Spread });
    Kind::Object(fields)
}

/// Flattens nested unions, and gathers documented unit variants into one choice that lists their descriptions.
pub fn union(alternatives: Vec<Shape>) -> Shape {
    let (mut branches, mut description) = (Vec::<Shape>::new(), String::new());
    for mut alternative in alternatives {
        if let Kind::Union(inner) = alternative.kind {
            description = join(&description, &alternative.description);
            branches.extend(inner);
            continue;
        }
        if let Kind::Object(fields) = &mut alternative.kind {
            // A model writes in order, so it must choose the variant before it fills it.
            fields.sort_by_key(|field| !matches!(&field.shape.kind, Kind::Choice(values) if values.len() == 1));
        }
        if let Kind::Choice(values) = &alternative.kind {
            let meaning = std::mem::take(&mut alternative.description);
            description = match &values[..] {
                [value] if !meaning.is_empty() => join(&description, &format!("{value}: {meaning}")),
                _ => join(&description, &meaning),
            };
            let same_type = branches.iter_mut().find_map(|branch| match &mut branch.kind {
                Kind::Choice(known) if known.first().map(type_of) == values.first().map(type_of) => Some(known),
                _ => None,
            });
            if let Some(known) = same_type {
                known.extend(values.iter().cloned());
                continue;
            }
        }
        branches.push(alternative);
    }
    let shape = match <[Shape; 1]>::try_from(branches) {
        Ok([only]) => only,
        Err(branches) => Shape::of(Kind::Union(branches)),
    };
    Shape { description: join(&shape.description, &description), ..shape }
}

fn bounded_intersect(first: Shape, second: Shape) -> Result<Shape, String> {
    if first.branches().len() * second.branches().len() > MAX_ALTERNATIVES {
        return Err(format!("it has more than {MAX_ALTERNATIVES} alternatives in one place"));
    }
    Ok(intersect(first, second))
}

/// The shape of a value that is both. Where they disagree, the first stands and deserialising has the last word.
fn intersect(mut first: Shape, second: Shape) -> Shape {
    let each = |branches: Vec<Shape>, other: Shape| {
        union(branches.into_iter().map(|branch| intersect(other.clone(), branch)).collect()).kind
    };
    first.kind = match (first.kind, second.kind) {
        (Kind::Any, kind) | (kind, Kind::Any) | (Kind::Scalar(_), kind @ Kind::Choice(_)) => kind,
        (kind @ (Kind::Object(_) | Kind::Union(_)), Kind::Union(branches))
        | (Kind::Union(branches), kind @ Kind::Object(_)) => each(branches, Shape::of(kind)),
        (Kind::Object(mut fields), Kind::Object(more)) => {
            for field in more {
                let Some(known) = fields.iter_mut().find(|known| known.name == field.name) else {
                    fields.push(field);
                    continue;
                };
                if field.presence == Presence::Required {
                    known.presence = Presence::Required;
                }
                if known.shape.kind == Kind::Any {
                    known.shape = field.shape;
                }
            }
            Kind::Object(fields)
        }
        (Kind::Object(fields), map @ Kind::Map(_)) | (map @ Kind::Map(_), Kind::Object(fields)) => {
            with_spread(fields, map)
        }
        (Kind::Scalar(_), kind @ Kind::Union(_)) | (kind, _) => kind,
    };
    first.rules.extend(second.rules);
    first.description = join(&first.description, &second.description);
    first
}
