//! Each top-level module imports only those that `lib.rs` lists before it.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use syn::{ImplItem, Item, Type, UseTree, Visibility};

const MAX_LAYERS: usize = 16;

struct Source {
    /// Below `src`.
    path: String,
    text: String,
}

impl Source {
    fn new(path: &str, text: &str) -> Self {
        Self { path: path.to_owned(), text: text.to_owned() }
    }

    fn layer(&self) -> &str {
        self.path.split(['/', '.']).next().expect("a file name")
    }

    /// How many `super`s lead to the crate's root.
    fn depth(&self) -> usize {
        self.path.trim_end_matches("/mod.rs").split('/').count()
    }

    fn items(&self) -> Vec<Item> {
        syn::parse_file(&self.text).expect(&self.path).items
    }
}

struct Layers {
    /// Lowest first.
    names: Vec<String>,
    /// The layer of each name that can follow `crate::`: a module, or an item that `lib.rs` re-exports.
    positions: HashMap<String, usize>,
}

impl Layers {
    fn of(lib: &Source) -> Self {
        let mut layers = Self { names: Vec::new(), positions: HashMap::new() };
        for item in lib.items() {
            if let Item::Mod(module) = item {
                layers.positions.insert(module.ident.to_string(), layers.names.len());
                layers.names.push(module.ident.to_string());
            }
        }
        for item in lib.items() {
            let Item::Use(import) = item else { continue };
            for path in paths_in(&import.tree) {
                if let [root, layer, .., name] = &path[..]
                    && root == "crate"
                {
                    layers.positions.insert(name.clone(), layers.positions[layer]);
                }
            }
        }
        layers
    }
}

fn paths_in(tree: &UseTree) -> Vec<Vec<String>> {
    match tree {
        UseTree::Path(path) => {
            paths_in(&path.tree).into_iter().map(|rest| [vec![path.ident.to_string()], rest].concat()).collect()
        }
        UseTree::Group(group) => group.items.iter().flat_map(paths_in).collect(),
        UseTree::Name(name) => vec![vec![name.ident.to_string()]],
        UseTree::Rename(renamed) => vec![vec![renamed.rename.to_string()]],
        UseTree::Glob(_) => panic!("a glob in lib.rs hides which layer a name is from"),
    }
}

/// What `code` names in the crate's root. It reads tokens, so that the bodies of macros count too.
fn root_names(code: TokenStream, depth: usize) -> Vec<String> {
    let tokens: Vec<_> = code.into_iter().collect();
    let is = |at: usize, text: &str| match tokens.get(at) {
        Some(TokenTree::Group(_)) | None => false,
        Some(token) => token.to_string() == text,
    };
    let mut names = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        if let TokenTree::Group(group) = token {
            let is_inline_module = group.delimiter() == Delimiter::Brace && at >= 2 && is(at - 2, "mod");
            names.extend(root_names(group.stream(), depth + usize::from(is_inline_module)));
        }
        let segments = if is(at, "crate") || is(at, "flock_core") {
            1
        } else if (0..depth).all(|nth| is(at + 3 * nth, "super")) {
            depth
        } else {
            continue;
        };
        // Each segment is a name and two colons.
        let next = at + 3 * segments;
        match tokens.get(next).filter(|_| is(next - 1, ":")) {
            Some(TokenTree::Group(list)) => {
                let list: Vec<_> = list.stream().into_iter().map(|token| token.to_string()).collect();
                names.extend(list.split(|token| token == ",").filter_map(|path| path.first().cloned()));
            }
            Some(name) => names.push(name.to_string()),
            None => {}
        }
    }
    names
}

/// A lower layer could call such a method without any import.
fn methods_added_to_lower_layers(source: &Source, lower_types: &HashSet<String>) -> Vec<String> {
    let mut methods = Vec::new();
    for item in source.items() {
        let Item::Impl(block) = item else { continue };
        let (None, Type::Path(target)) = (&block.trait_, &*block.self_ty) else { continue };
        let target = target.path.segments.last().expect("a type").ident.to_string();
        for member in block.items.iter().filter(|_| lower_types.contains(&target)) {
            if let ImplItem::Fn(method) = member
                && let Visibility::Restricted(scope) = &method.vis
                && (scope.path.is_ident("crate") || (scope.path.is_ident("super") && source.depth() == 1))
            {
                methods.push(format!("{target}::{}", method.sig.ident));
            }
        }
    }
    methods
}

fn types_of(layer: &str, sources: &[Source]) -> HashSet<String> {
    let items = sources.iter().filter(|source| source.layer() == layer).flat_map(Source::items);
    let name = |item| match item {
        Item::Struct(item) => Some(item.ident.to_string()),
        Item::Enum(item) => Some(item.ident.to_string()),
        Item::Type(item) => Some(item.ident.to_string()),
        _ => None,
    };
    items.filter_map(name).collect()
}

fn violations(layers: &Layers, sources: &[Source]) -> Vec<String> {
    let mut found = Vec::new();
    let mut lower_types = HashSet::new();
    for (position, layer) in layers.names.iter().enumerate() {
        let own_types = types_of(layer, sources);
        let foreign_types = &lower_types - &own_types;
        for source in sources.iter().filter(|source| source.layer() == layer) {
            for name in root_names(source.text.parse().expect(&source.path), source.depth()) {
                if name == "*" {
                    found.push(format!("{} imports every layer", source.path));
                } else if let Some(&used) = layers.positions.get(&name).filter(|&&used| used > position) {
                    found.push(format!("{} uses `{name}` of the higher layer `{}`", source.path, layers.names[used]));
                }
            }
            for method in methods_added_to_lower_layers(source, &foreign_types) {
                found.push(format!("{} adds `{method}`, which lower layers can call", source.path));
            }
        }
        lower_types.extend(own_types);
    }
    found
}

fn read_crate() -> (Layers, Vec<Source>) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut sources = Vec::new();
    for entry in walkdir::WalkDir::new(&root).sort_by_file_name() {
        let path = entry.expect("a readable folder").into_path();
        if path.extension().is_some_and(|extension| extension == "rs") {
            let below_root = path.strip_prefix(&root).expect("a path in `src`").to_string_lossy().replace('\\', "/");
            sources.push(Source::new(&below_root, &std::fs::read_to_string(&path).expect(&below_root)));
        }
    }
    let lib = sources.remove(sources.iter().position(|source| source.path == "lib.rs").expect("lib.rs"));
    (Layers::of(&lib), sources)
}

#[test]
fn layers_import_one_way() {
    let (layers, sources) = read_crate();
    assert!(layers.names.len() <= MAX_LAYERS, "{:?}", layers.names);
    for source in &sources {
        assert!(layers.names.iter().any(|layer| layer == source.layer()), "{} is in no layer", source.path);
    }
    let violations = violations(&layers, &sources);
    assert!(violations.is_empty(), "move the item down, or pass it in:\n{}", violations.join("\n"));
}

#[test]
fn every_way_to_reach_a_higher_layer_is_found() {
    let layers = Layers::of(&Source::new("lib.rs", "mod low; mod high; pub use crate::high::inner::{Up, Other};"));
    let count = |path: &str, text: &str| {
        violations(&layers, &[Source::new("low/types.rs", "struct Down;"), Source::new(path, text)]).len()
    };
    for (path, text) in [
        ("low/a.rs", "use crate::high::Thing;"),
        ("low/a.rs", "use crate::{low::x, Up};"),
        ("low/a.rs", "use crate::*;"),
        ("low/a.rs", "use super::super::high;"),
        ("low/mod.rs", "use super::Other;"),
        ("low/mod.rs", "mod tests { use super::super::Up; }"),
        ("low/a.rs", "fn f() { vec![crate::high::g()]; }"),
        ("low/a.rs", "macro_rules! m { () => { $crate::Up } }"),
        ("high/a.rs", "impl Down { pub(crate) fn reaches_up() {} }"),
        ("high/mod.rs", "impl Down { pub(super) fn reaches_up() {} }"),
    ] {
        assert_eq!(count(path, text), 1, "{path}: {text}");
    }
    for (path, text) in [
        ("high/a.rs", "use crate::low::Down;"),
        ("high/a.rs", "impl Down { pub(super) fn stays_here() {} }"),
        ("low/a.rs", "/// See [`crate::Up`].\npub(crate) fn high() {}"),
        ("low/mod.rs", "mod tests { use super::Up; }"),
    ] {
        assert_eq!(count(path, text), 0, "{path}: {text}");
    }
}
