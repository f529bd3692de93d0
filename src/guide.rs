//! The manual, one topic a page. Every program in it is compiled and run as a test.

/// A page links to others by file name, which works on GitHub. Of two definitions of a link the first wins, so these
/// lead to the modules instead.
macro_rules! page {
    ($module:ident, $file:literal) => {
        #[doc = concat!(
                                    "[agents]: crate::guide::agents\n",
                                    "[gates]: crate::guide::gates\n",
                                    "[running]: crate::guide::running\n",
                                    "[visibility]: crate::guide::visibility\n\n",
                                    include_str!(concat!("../docs/", $file)),
                                )]
        pub mod $module {}
    };
}

page!(agents, "agents.md");
page!(gates, "gates.md");
page!(running, "running.md");
page!(visibility, "visibility.md");
