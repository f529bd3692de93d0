//! The manual, one topic a page. Every program in it is compiled and run as a test.

/// A page links to others by file name, which works on GitHub. Of two definitions of a link the first wins, so these
/// lead to the modules instead.
macro_rules! page {
    ($module:ident, $file:literal) => {
        #[doc = "[agents]: crate::guide::agents"]
        #[doc = "[gates]: crate::guide::gates"]
        #[doc = "[running]: crate::guide::running"]
        #[doc = "[visibility]: crate::guide::visibility"]
        #[doc = include_str!(concat!("../docs/", $file))]
        pub mod $module {}
    };
}

page!(agents, "agents.md");
page!(compile_errors, "compile-errors.md");
page!(gates, "gates.md");
page!(running, "running.md");
page!(types, "types.md");
page!(visibility, "visibility.md");
