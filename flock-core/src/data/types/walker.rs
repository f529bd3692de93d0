//! A serializer that writes nothing, and refuses what JSON cannot hold.

use std::fmt::Display;

use serde::ser::{self, Serialize, Serializer};

use super::validate::{Checked, Violation};

/// serde_json reads 128 levels. The other 28 are left for the envelopes that stores and servers put around a value.
const MAX_DEPTH: u32 = 100;

/// The limit on nested `Some`s and newtypes. They add no level to the JSON, but do add frames to the stack.
const MAX_WRAPPERS: u16 = 1000;

/// How much of a map's key a path shows.
const MAX_KEY_CHARS: usize = 60;

/// The serializer for one position in a value.
#[derive(Clone, Copy)]
pub(super) struct Walker {
    /// How many arrays and objects enclose the position.
    depth: u32,
    /// How many `Some`s and newtypes enclose the position.
    wrappers: u16,
    /// Whether the position is the key of a map.
    is_key: bool,
}

impl Walker {
    pub(super) const ROOT: Self = Self { depth: 0, wrappers: 0, is_key: false };

    /// For what JSON allows as a value, but not as the key of a map.
    #[inline]
    fn require_not_key(self) -> Checked {
        require(!self.is_key, "must have keys that are strings, numbers or plain enum variants")
    }

    /// A key may be any integer, since JSON writes keys as strings.
    #[inline]
    fn check_integer(self, fits: bool) -> Checked {
        require(fits || self.is_key, "must fit in 64 bits")
    }

    /// Enters an array or object. The content of a variant lies one level further down.
    #[inline]
    fn enter(self, variant: Option<&'static str>) -> Result<CompoundWalker, Violation> {
        self.require_not_key()?;
        let walker = self.deeper(1 + u32::from(variant.is_some()))?;
        Ok(CompoundWalker { walker, variant: variant.unwrap_or_default(), index: 0 })
    }

    #[inline]
    fn deeper(self, levels: u32) -> Result<Self, Violation> {
        Self { depth: self.depth + levels, ..self }.check_limits()
    }

    #[inline]
    fn enter_wrapper(self) -> Result<Self, Violation> {
        Self { wrappers: self.wrappers + 1, ..self }.check_limits()
    }

    #[inline]
    fn check_limits(self) -> Result<Self, Violation> {
        let within = self.depth <= MAX_DEPTH && self.wrappers <= MAX_WRAPPERS;
        require(within, format_args!("must not be nested more than {MAX_DEPTH} levels deep"))?;
        Ok(self)
    }
}

#[inline]
fn require(holds: bool, rule: impl Display) -> Checked {
    if holds { Ok(()) } else { Err(Violation::new(rule)) }
}

macro_rules! always_valid {
    ($($method:ident($value:ty))*) => {$(
        #[inline]
        fn $method(self, _: $value) -> Checked {
            Ok(())
        }
    )*};
}

impl Serializer for Walker {
    type Ok = ();
    type Error = Violation;
    type SerializeSeq = CompoundWalker;
    type SerializeTuple = CompoundWalker;
    type SerializeTupleStruct = CompoundWalker;
    type SerializeTupleVariant = CompoundWalker;
    type SerializeMap = CompoundWalker;
    type SerializeStruct = CompoundWalker;
    type SerializeStructVariant = CompoundWalker;

    always_valid! {
        serialize_bool(bool) serialize_char(char) serialize_str(&str)
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
    }

    fn serialize_i128(self, value: i128) -> Checked {
        self.check_integer(i64::try_from(value).is_ok() || u64::try_from(value).is_ok())
    }

    fn serialize_u128(self, value: u128) -> Checked {
        self.check_integer(u64::try_from(value).is_ok())
    }

    #[inline]
    fn serialize_f32(self, value: f32) -> Checked {
        self.serialize_f64(value.into())
    }

    #[inline]
    fn serialize_f64(self, value: f64) -> Checked {
        require(value.is_finite(), "must be a finite number")
    }

    fn collect_str<T: Display + ?Sized>(self, _: &T) -> Checked {
        Ok(())
    }

    fn serialize_bytes(self, _: &[u8]) -> Checked {
        self.enter(None)?;
        Ok(())
    }

    #[inline]
    fn serialize_none(self) -> Checked {
        self.require_not_key()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Checked {
        self.require_not_key()?;
        value.serialize(self.enter_wrapper()?)
    }

    fn serialize_unit(self) -> Checked {
        self.require_not_key()
    }

    fn serialize_unit_struct(self, _: &'static str) -> Checked {
        self.require_not_key()
    }

    #[inline]
    fn serialize_unit_variant(self, _: &'static str, _: u32, _: &'static str) -> Checked {
        Ok(())
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Checked {
        value.serialize(self.enter_wrapper()?)
    }

    fn serialize_newtype_variant<T>(self, _: &'static str, _: u32, variant: &'static str, value: &T) -> Checked
    where
        T: Serialize + ?Sized,
    {
        self.enter(None)?.field(variant, value)
    }

    #[inline]
    fn serialize_seq(self, _: Option<usize>) -> Result<CompoundWalker, Violation> {
        self.enter(None)
    }

    #[inline]
    fn serialize_tuple(self, _: usize) -> Result<CompoundWalker, Violation> {
        self.enter(None)
    }

    #[inline]
    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<CompoundWalker, Violation> {
        self.enter(None)
    }

    #[inline]
    fn serialize_tuple_variant(
        self,
        _: &str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<CompoundWalker, Violation> {
        self.enter(Some(variant))
    }

    #[inline]
    fn serialize_map(self, _: Option<usize>) -> Result<CompoundWalker, Violation> {
        self.enter(None)
    }

    #[inline]
    fn serialize_struct(self, _: &'static str, _: usize) -> Result<CompoundWalker, Violation> {
        self.enter(None)
    }

    #[inline]
    fn serialize_struct_variant(
        self,
        _: &str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<CompoundWalker, Violation> {
        self.enter(Some(variant))
    }
}

/// The serializer for the items of an array or the fields of an object.
pub(super) struct CompoundWalker {
    walker: Walker,
    /// The enum variant that holds the items or fields. Empty outside an enum.
    variant: &'static str,
    /// The index of the next item.
    index: usize,
}

impl CompoundWalker {
    fn item<T: Serialize + ?Sized>(&mut self, value: &T) -> Checked {
        let index = self.index;
        self.index += 1;
        value.serialize(self.walker).map_err(|violation| violation.in_item(index).in_field(self.variant))
    }

    fn field<T: Serialize + ?Sized>(&mut self, name: &str, value: &T) -> Checked {
        value.serialize(self.walker).map_err(|violation| violation.in_field(name).in_field(self.variant))
    }
}

macro_rules! impl_compound {
    ($($trait:ident::$method:ident($($name:ident)?) => $walk:ident,)*) => {$(
        impl ser::$trait for CompoundWalker {
            type Ok = ();
            type Error = Violation;

            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Checked {
                self.$walk($($name,)? value)
            }

            #[inline]
            fn end(self) -> Checked {
                Ok(())
            }
        }
    )*};
}

impl_compound! {
    SerializeSeq::serialize_element() => item,
    SerializeTuple::serialize_element() => item,
    SerializeTupleStruct::serialize_field() => item,
    SerializeTupleVariant::serialize_field() => item,
    SerializeStruct::serialize_field(name) => field,
    SerializeStructVariant::serialize_field(name) => field,
}

impl ser::SerializeMap for CompoundWalker {
    type Ok = ();
    type Error = Violation;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Checked {
        key.serialize(Walker { is_key: true, ..self.walker })
    }

    /// The key is no longer available here, so an error's path shows the entry's index.
    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Checked {
        self.item(value)
    }

    fn serialize_entry<K: Serialize + ?Sized, V: Serialize + ?Sized>(&mut self, key: &K, value: &V) -> Checked {
        self.serialize_key(key)?;
        value.serialize(self.walker).map_err(|violation| violation.in_field(&key_text(serde_json::to_value(key))))
    }

    #[inline]
    fn end(self) -> Checked {
        Ok(())
    }
}

/// A map's key as an error's path shows it.
#[cold]
fn key_text(key: serde_json::Result<serde_json::Value>) -> String {
    match key {
        Ok(serde_json::Value::String(text)) => text.chars().take(MAX_KEY_CHARS).flat_map(char::escape_debug).collect(),
        Ok(number) => number.to_string(),
        Err(_) => "?".to_owned(),
    }
}
