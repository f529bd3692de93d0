//! A serde serializer that builds a [`KeyTree`].
//!
//! Serde does not say that a sequence is a set or that a string is an instant, so this goes by the name of each value's
//! Rust type. It cannot use the types themselves, since a key may come from a crate that Flock does not depend on.

use std::any::type_name;
use std::fmt::Display;

use serde::Serialize;
use serde::ser::{self, Error as _};
use serde_json::{Error, Result};

use super::canonical_text;
use super::tree::{ItemOrder, KeyTree};

impl KeyTree {
    pub(super) fn of<T: Serialize + ?Sized>(value: &T) -> Result<Self> {
        value.serialize(KeySerializer(TypeName::of::<T>()))
    }
}

/// The path of a type, without its parameters and the pointers around it.
#[derive(Clone, Copy)]
struct TypeName(&'static str);

impl TypeName {
    fn of<T: ?Sized>() -> Self {
        const WRAPPERS: [&str; 8] = [
            "&",
            "mut ",
            "<",
            "'_, ",
            "alloc::boxed::Box<",
            "alloc::rc::Rc<",
            "alloc::sync::Arc<",
            "alloc::borrow::Cow<",
        ];
        let mut name = type_name::<T>();
        while let Some(inner) = WRAPPERS.iter().find_map(|wrapper| name.strip_prefix(wrapper)) {
            name = inner;
        }
        Self(name.split(['<', '>']).next().unwrap_or(name))
    }

    fn last_segment(self) -> &'static str {
        self.0.rsplit("::").next().unwrap_or(self.0)
    }

    /// The function that gives the canonical text, if equal values of this type can have several texts.
    fn canonicalizer(self) -> Option<fn(&str) -> Option<String>> {
        match (self.0.split_once("::")?.0, self.last_segment()) {
            ("jiff", "Zoned") => Some(canonical_text::instant),
            // `DateTime`, or the formatter that it serialises through.
            ("chrono", _) if self.0.starts_with("chrono::datetime::") => Some(canonical_text::instant),
            ("rust_decimal", "Decimal") | ("bigdecimal", "BigDecimal") => Some(canonical_text::decimal),
            ("std", "Path" | "PathBuf") => Some(canonical_text::path),
            _ => None,
        }
    }
}

/// Serializes one value, whose type it holds.
struct KeySerializer(TypeName);

impl KeySerializer {
    fn text(text: String, type_name: TypeName) -> KeyTree {
        KeyTree::Text(type_name.canonicalizer().and_then(|canonical| canonical(&text)).unwrap_or(text))
    }

    fn float(value: f64, json: String) -> Result<KeyTree> {
        if value.is_nan() {
            return Err(Error::custom("it has a NaN, which equals nothing"));
        }
        // `-0.0` equals `0.0`, and JSON would write both infinities as null.
        let digits = match value {
            0.0 => "0.0".to_owned(),
            f64::INFINITY | f64::NEG_INFINITY => value.to_string(),
            _ => json,
        };
        Ok(KeyTree::Number(digits))
    }
}

macro_rules! integers {
    ($($method:ident($ty:ty))*) => {$(
        fn $method(self, value: $ty) -> Result<KeyTree> {
            Ok(KeyTree::Number(value.to_string()))
        }
    )*};
}

impl ser::Serializer for KeySerializer {
    type Ok = KeyTree;
    type Error = Error;
    type SerializeSeq = ItemsBuilder;
    type SerializeTuple = ItemsBuilder;
    type SerializeTupleStruct = ItemsBuilder;
    type SerializeTupleVariant = ItemsBuilder;
    type SerializeMap = MapBuilder;
    type SerializeStruct = FieldsBuilder;
    type SerializeStructVariant = FieldsBuilder;

    integers! {
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
    }

    fn serialize_bool(self, value: bool) -> Result<KeyTree> {
        Ok(KeyTree::Bool(value))
    }

    fn serialize_f32(self, value: f32) -> Result<KeyTree> {
        Self::float(value.into(), serde_json::to_string(&value)?)
    }

    fn serialize_f64(self, value: f64) -> Result<KeyTree> {
        Self::float(value, serde_json::to_string(&value)?)
    }

    fn serialize_char(self, value: char) -> Result<KeyTree> {
        Ok(KeyTree::Text(value.into()))
    }

    fn serialize_str(self, value: &str) -> Result<KeyTree> {
        Ok(Self::text(value.to_owned(), self.0))
    }

    /// Falls back on the name of `T`, which reveals the type inside a `#[serde(transparent)]` wrapper.
    fn collect_str<T: Display + ?Sized>(self, value: &T) -> Result<KeyTree> {
        let type_name = if self.0.canonicalizer().is_some() { self.0 } else { TypeName::of::<T>() };
        Ok(Self::text(value.to_string(), type_name))
    }

    fn serialize_bytes(self, value: &[u8]) -> Result<KeyTree> {
        self.collect_seq(value)
    }

    fn serialize_none(self) -> Result<KeyTree> {
        Ok(KeyTree::Null)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<KeyTree> {
        Ok(KeyTree::Some(Box::new(KeyTree::of(value)?)))
    }

    fn serialize_unit(self) -> Result<KeyTree> {
        Ok(KeyTree::Null)
    }

    fn serialize_unit_struct(self, _: &'static str) -> Result<KeyTree> {
        Ok(KeyTree::Null)
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Result<KeyTree> {
        Ok(KeyTree::Variant(variant))
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Result<KeyTree> {
        KeyTree::of(value)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Result<KeyTree> {
        Ok(wrap_in_variant(Some(variant), KeyTree::of(value)?))
    }

    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Result<KeyTree> {
        let name = TypeName::of::<I>();
        let is_set =
            matches!(name.last_segment(), "HashSet" | "IndexSet") || name.0.starts_with("std::collections::hash::");
        let items = items.into_iter().map(|item| KeyTree::of(&item)).collect::<Result<_>>()?;
        Ok(KeyTree::List(items, if is_set { ItemOrder::Sorted } else { ItemOrder::AsWritten }))
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<ItemsBuilder> {
        Ok(ItemsBuilder::default())
    }

    fn serialize_tuple(self, _: usize) -> Result<ItemsBuilder> {
        Ok(ItemsBuilder::default())
    }

    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<ItemsBuilder> {
        Ok(ItemsBuilder::default())
    }

    fn serialize_tuple_variant(self, _: &'static str, _: u32, variant: &'static str, _: usize) -> Result<ItemsBuilder> {
        Ok(ItemsBuilder { variant: Some(variant), items: Vec::new() })
    }

    fn collect_map<K: Serialize, V: Serialize, I: IntoIterator<Item = (K, V)>>(self, entries: I) -> Result<KeyTree> {
        let order =
            if TypeName::of::<I>().last_segment() == "BTreeMap" { ItemOrder::AsWritten } else { ItemOrder::Sorted };
        let entries = entries.into_iter().map(|(name, value)| Ok((KeyTree::of(&name)?, KeyTree::of(&value)?)));
        Ok(KeyTree::Map(entries.collect::<Result<_>>()?, order))
    }

    fn serialize_map(self, _: Option<usize>) -> Result<MapBuilder> {
        Ok(MapBuilder { entries: Vec::new(), order: ItemOrder::AsWritten })
    }

    fn serialize_struct(self, _: &'static str, _: usize) -> Result<FieldsBuilder> {
        Ok(FieldsBuilder { variant: None, fields: Vec::new() })
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<FieldsBuilder> {
        Ok(FieldsBuilder { variant: Some(variant), fields: Vec::new() })
    }
}

/// Wraps the content of an enum variant as serde_json does: `{"Variant": content}`.
fn wrap_in_variant(variant: Option<&'static str>, content: KeyTree) -> KeyTree {
    match variant {
        Some(variant) => KeyTree::Fields(vec![(variant, content)]),
        None => content,
    }
}

/// Builds a sequence, a tuple or a tuple variant.
#[derive(Default)]
struct ItemsBuilder {
    variant: Option<&'static str>,
    items: Vec<KeyTree>,
}

macro_rules! impl_items_builder {
    ($($trait:ident::$method:ident => $build:expr;)*) => {$(
        impl ser::$trait for ItemsBuilder {
            type Ok = KeyTree;
            type Error = Error;

            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
                self.items.push(KeyTree::of(value)?);
                Ok(())
            }

            fn end(self) -> Result<KeyTree> {
                Ok(wrap_in_variant(self.variant, $build(self.items)))
            }
        }
    )*};
}

impl_items_builder! {
    SerializeSeq::serialize_element => |items| KeyTree::List(items, ItemOrder::AsWritten);
    SerializeTuple::serialize_element => KeyTree::Tuple;
    SerializeTupleStruct::serialize_field => KeyTree::Tuple;
    SerializeTupleVariant::serialize_field => KeyTree::Tuple;
}

/// Builds a struct or a struct variant.
struct FieldsBuilder {
    variant: Option<&'static str>,
    fields: Vec<(&'static str, KeyTree)>,
}

macro_rules! impl_fields_builder {
    ($($trait:ident)*) => {$(
        impl ser::$trait for FieldsBuilder {
            type Ok = KeyTree;
            type Error = Error;

            fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<()> {
                self.fields.push((name, KeyTree::of(value)?));
                Ok(())
            }

            fn end(self) -> Result<KeyTree> {
                Ok(wrap_in_variant(self.variant, KeyTree::Fields(self.fields)))
            }
        }
    )*};
}

impl_fields_builder!(SerializeStruct SerializeStructVariant);

struct MapBuilder {
    entries: Vec<(KeyTree, KeyTree)>,
    order: ItemOrder,
}

impl ser::SerializeMap for MapBuilder {
    type Ok = KeyTree;
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, name: &T) -> Result<()> {
        // A struct with `#[serde(flatten)]` is a map too. Its field names are `str`s in a fixed order, so only keys of
        // other types call for sorting.
        if TypeName::of::<T>().0 != "str" {
            self.order = ItemOrder::Sorted;
        }
        self.entries.push((KeyTree::of(name)?, KeyTree::Null));
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        let Some((_, last_value)) = self.entries.last_mut() else {
            return Err(Error::custom("a map has a value without a key"));
        };
        *last_value = KeyTree::of(value)?;
        Ok(())
    }

    fn end(self) -> Result<KeyTree> {
        Ok(KeyTree::Map(self.entries, self.order))
    }
}
