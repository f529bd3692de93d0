//! The manual, one topic a page. If you are new to Flock, begin with the [tutorial].
//!
//! - **Learn:** [Tutorial][tutorial], [Recipes][recipes], [Glossary][glossary], [Coming from Python Flock][python]
//! - **Build a workflow:** [Types][types], [Agents][agents], [Gates][gates], [What pairs][pairing], [Routing][routing],
//!   [Running][running], [Runs that wait][waiting], [Workflows inside workflows][composition], [Schedules][schedules],
//!   [Compile errors][compile-errors]
//! - **Use models:** [Models][models], [Providers][providers], [The embedded model][embedded-model],
//!   [Decision models][decision-models], [Tools][tools], [Skills][skills], [Context][context], [Streaming][streaming]
//! - **Test and improve it:** [Testing][testing], [Evaluation][evaluation], [Datasets][datasets], [Teaching][teaching],
//!   [Running a cascade again][rerun]
//! - **Keep it safe:** [Visibility][visibility], [Budgets][budgets], [Components][components]
//! - **Serve it:** [The server][server], [The dashboard][dashboard], [MCP server][mcp-server],
//!   [Applications][applications], [The command line][command-line], [Flocks without code][definitions]
//! - **Run it in production:** [Stores][stores], [Staying up][operations], [Tracing][tracing], [Temporal][temporal]
//! - **Judge or change Flock:** [Performance][performance], [Quality][quality], [Architecture][architecture]
//!
#![doc = include_str!("guide_links.md")]

/// A page links to others by file name, which works on GitHub. Of two definitions of a link the first wins, so those in
/// `guide_links.md` lead to the modules instead. The words after the file's name find the page in rustdoc's search.
macro_rules! page {
    ($module:ident, $file:literal $(, $alias:literal)*) => {
        $(#[doc(alias = $alias)])*
        #[doc = include_str!("guide_links.md")]
        #[doc = include_str!(concat!("../docs/", $file))]
        pub mod $module {}
    };
}

page!(agents, "agents.md", "fan-out", "retries");
page!(applications, "applications.md");
page!(architecture, "architecture.md");
page!(budgets, "budgets.md", "cost", "quota");
#[cfg(feature = "cli")]
page!(command_line, "command-line.md");
page!(compile_errors, "compile-errors.md");
page!(components, "components.md", "middleware", "hooks", "guardrail");
page!(composition, "composition.md", "sub-agent", "subgraph", "child workflow");
page!(context, "context.md", "memory", "chat history");
page!(dashboard, "dashboard.md");
#[cfg(feature = "sqlite")]
page!(datasets, "datasets.md");
#[cfg(any(feature = "llm", feature = "local"))]
page!(decision_models, "decision-models.md");
page!(definitions, "definitions.md");
#[cfg(any(feature = "llm", feature = "local"))]
page!(embedded_model, "embedded-model.md");
page!(evaluation, "evaluation.md", "evals");
page!(gates, "gates.md", "fan-in", "subscription", "trigger");
page!(glossary, "glossary.md", "terms", "DAG", "node", "edge", "RAG", "dead letter");
#[cfg(all(feature = "mcp", feature = "server"))]
page!(mcp_server, "mcp-server.md");
#[cfg(any(feature = "llm", feature = "local"))]
page!(models, "models.md", "structured output", "rate limit");
page!(operations, "operations.md", "graceful shutdown");
page!(pairing, "pairing.md");
page!(performance, "performance.md");
#[cfg(any(feature = "llm", feature = "local"))]
page!(providers, "providers.md");
#[cfg(any(feature = "llm", feature = "local"))]
page!(python, "python.md");
page!(quality, "quality.md");
#[cfg(any(feature = "server", not(doctest)))]
page!(recipes, "recipes.md", "cookbook", "chat", "map reduce", "axum");
page!(rerun, "rerun.md", "time travel");
page!(routing, "routing.md", "router", "conditional edge");
page!(running, "running.md", "error handling", "backpressure");
page!(schedules, "schedules.md", "cron");
#[cfg(feature = "server")]
page!(server, "server.md");
#[cfg(all(feature = "skills", any(feature = "llm", feature = "local")))]
page!(skills, "skills.md");
#[cfg(feature = "sqlite")]
page!(stores, "stores.md", "checkpoint", "persistence", "durable execution", "idempotency");
page!(streaming, "streaming.md");
#[cfg(any(feature = "llm", feature = "local"))]
page!(teaching, "teaching.md", "few-shot");
#[cfg(feature = "temporal")]
page!(temporal, "temporal.md");
page!(testing, "testing.md", "mock");
#[cfg(feature = "mcp")]
page!(tools, "tools.md", "function calling");
#[cfg(feature = "otel")]
page!(tracing, "tracing.md", "observability");
// Its blocks are edits to one program, so `tests/tutorial` runs them in place of rustdoc.
#[cfg(not(doctest))]
page!(tutorial, "tutorial.md", "getting started", "quickstart");
page!(types, "types.md");
page!(visibility, "visibility.md", "multi-tenancy", "access control");
page!(waiting, "waiting.md", "human in the loop", "interrupt");
