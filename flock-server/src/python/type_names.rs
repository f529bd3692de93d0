//! Finds a type with or without its module, since Python Flock's names have one, as in `__main__.Order`.

use flock_core::unstable::Access;
use flock_core::unstable::spec::TypeInfo;

/// The type of exactly this name. Failing that, `Order` finds `shop.Order` and `__main__.Order` finds `Order`, if only
/// one type fits.
pub(crate) fn find(name: &str, caller: &Access) -> Option<&'static TypeInfo> {
    caller.type_named(name).or_else(|| {
        let mut fitting = caller.types();
        fitting.retain(|info| is_qualified_form(info.name(), name) || is_qualified_form(name, info.name()));
        if let [only] = fitting[..] { Some(only) } else { None }
    })
}

/// Whether `qualified` is `bare` with a module in front.
fn is_qualified_form(qualified: &str, bare: &str) -> bool {
    qualified.rsplit_once('.').is_some_and(|(_, last)| last == bare)
}
