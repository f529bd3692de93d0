//! The manual, one topic a page. Every program in it is compiled and run as a test.

/// A page links to others by file name, which works on GitHub. Of two definitions of a link the first wins, so those in
/// `guide_links.md` lead to the modules instead.
macro_rules! page {
    ($module:ident, $file:literal) => {
        #[doc = include_str!("guide_links.md")]
        #[doc = include_str!(concat!("../docs/", $file))]
        pub mod $module {}
    };
}

page!(agents, "agents.md");
page!(applications, "applications.md");
page!(architecture, "architecture.md");
page!(budgets, "budgets.md");
#[cfg(feature = "cli")]
page!(command_line, "command-line.md");
page!(compile_errors, "compile-errors.md");
page!(components, "components.md");
page!(composition, "composition.md");
page!(context, "context.md");
page!(dashboard, "dashboard.md");
#[cfg(feature = "sqlite")]
page!(datasets, "datasets.md");
#[cfg(any(feature = "llm", feature = "local"))]
page!(decision_models, "decision-models.md");
page!(definitions, "definitions.md");
#[cfg(any(feature = "llm", feature = "local"))]
page!(embedded_model, "embedded-model.md");
page!(evaluation, "evaluation.md");
page!(gates, "gates.md");
#[cfg(all(feature = "mcp", feature = "server"))]
page!(mcp_server, "mcp-server.md");
#[cfg(any(feature = "llm", feature = "local"))]
page!(models, "models.md");
page!(operations, "operations.md");
page!(pairing, "pairing.md");
page!(performance, "performance.md");
#[cfg(any(feature = "llm", feature = "local"))]
page!(providers, "providers.md");
#[cfg(any(feature = "llm", feature = "local"))]
page!(python, "python.md");
page!(quality, "quality.md");
page!(rerun, "rerun.md");
page!(routing, "routing.md");
page!(running, "running.md");
page!(schedules, "schedules.md");
#[cfg(feature = "server")]
page!(server, "server.md");
#[cfg(all(feature = "skills", any(feature = "llm", feature = "local")))]
page!(skills, "skills.md");
#[cfg(feature = "sqlite")]
page!(stores, "stores.md");
page!(streaming, "streaming.md");
#[cfg(any(feature = "llm", feature = "local"))]
page!(teaching, "teaching.md");
#[cfg(feature = "temporal")]
page!(temporal, "temporal.md");
page!(testing, "testing.md");
#[cfg(feature = "mcp")]
page!(tools, "tools.md");
#[cfg(feature = "otel")]
page!(tracing, "tracing.md");
page!(types, "types.md");
page!(visibility, "visibility.md");
page!(waiting, "waiting.md");
