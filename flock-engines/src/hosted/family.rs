//! What a model's name says about the parameters that it takes. What a name hides is learned in `learned`.

use crate::options::{Options, ReasoningEffort};

type Version = (u32, u32);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Family {
    /// OpenAI's. Its o-series counts as 5.0, whose rules it shares.
    Gpt {
        version: Version,
        kind: Gpt,
    },
    Claude(Version),
    Gemini(Version),
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Gpt {
    Usual,
    /// Such as `gpt-5-chat-latest`, whose effort cannot be set.
    Chat,
    /// Such as `o3-pro` or `gpt-5-codex`.
    OnlyResponses,
}

impl Family {
    pub(super) fn of(model: &str) -> Self {
        let name = model.rsplit('/').next().unwrap_or(model).to_lowercase();
        // A fine-tuned model is `ft:<base>:<owner>:..`.
        let name = name.strip_prefix("ft:").and_then(|rest| rest.split(':').next()).unwrap_or(&name);
        let has = |part: &str| name.split('-').any(|own| own == part);
        let kind = match () {
            () if has("pro") || has("codex") || has("research") || has("computer") => Gpt::OnlyResponses,
            () if has("chat") => Gpt::Chat,
            () => Gpt::Usual,
        };
        let is_o_series = matches!(name.split('-').next(), Some("o1" | "o3" | "o4" | "codex" | "computer"));
        if let Some((_, rest)) = name.split_once("claude-") {
            // A name without a version is of a preview, and so of the newest.
            Self::Claude(version(rest.split(['-', '.', '@'])).unwrap_or((5, 0)))
        } else if let Some(rest) = name.strip_prefix("gemini-") {
            Self::Gemini(dotted_version(rest).unwrap_or((3, 0)))
        } else if is_o_series {
            Self::Gpt { version: (5, 0), kind }
        } else {
            match name.strip_prefix("gpt-").and_then(|rest| dotted_version(&rest.replacen("4o", "4", 1))) {
                // Azure's name for 3.5 has no dot, and deployments are named after it.
                Some((digits @ 35.., 0)) => Self::Gpt { version: (digits / 10, digits % 10), kind },
                Some(version) => Self::Gpt { version, kind },
                None => Self::Other,
            }
        }
    }

    /// From 5.6 on, Chat Completions refuses tools. From 5.4 on it refuses them beside an effort.
    pub(super) fn needs_responses(self, options: &Options) -> bool {
        let Self::Gpt { version, kind } = self else { return false };
        kind == Gpt::OnlyResponses || version >= (5, 6) || version >= (5, 4) && options.effort.is_some()
    }

    /// `true` also if that is not known.
    pub(super) fn can_reason(self) -> bool {
        match self {
            Self::Gpt { version, kind } => version >= (5, 0) && kind != Gpt::Chat,
            Self::Claude(version) => version >= (3, 7),
            Self::Gemini(version) => version >= (2, 5),
            Self::Other => true,
        }
    }

    /// The nearest effort that it may take.
    pub(super) fn nearest(self, effort: ReasoningEffort) -> ReasoningEffort {
        use ReasoningEffort::{High, Minimal, XHigh};
        match self {
            Self::Gpt { version: (5, 0), .. } | Self::Gemini((3.., _)) => effort.clamp(Minimal, High),
            Self::Gpt { version, .. } if version < (5, 6) => effort.min(XHigh),
            Self::Claude((4, 6)) if effort == XHigh => High,
            _ => effort,
        }
    }

    /// Whether it takes `temperature` and `top_p`, which a model that reasons does not.
    pub(super) fn takes_sampling(self, options: &Options) -> bool {
        let is_asked_to_reason = options.thinking_budget.is_some() || options.effort > Some(ReasoningEffort::Off);
        match self {
            Self::Gpt { version: (..5, _), .. } | Self::Gpt { version: (5, 0), kind: Gpt::Chat } => true,
            Self::Gpt { version: (5, 1..=4), kind: Gpt::Usual } => !is_asked_to_reason,
            Self::Gpt { .. } => options.effort == Some(ReasoningEffort::Off),
            Self::Claude(version) => version < (4, 7) && !is_asked_to_reason,
            Self::Gemini(_) | Self::Other => true,
        }
    }
}

/// The version in `5.6-sol`.
fn dotted_version(text: &str) -> Option<Version> {
    version(text.split('-').next()?.split('.'))
}

/// The first short number among the parts, and the one right after it. A long one is a date.
fn version<'a>(parts: impl Iterator<Item = &'a str>) -> Option<Version> {
    let mut numbers = parts.map(|part| part.parse().ok().filter(|_| part.len() <= 2)).skip_while(Option::is_none);
    Some((numbers.next()??, numbers.next().flatten().unwrap_or(0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_as_providers_and_gateways_spell_them() {
        let gpt = |version, kind| Family::Gpt { version, kind };
        for (name, family) in [
            ("gpt-4o-2024-08-06", gpt((4, 0), Gpt::Usual)),
            ("gpt-41-mini", gpt((4, 1), Gpt::Usual)),
            ("gpt-35-turbo", gpt((3, 5), Gpt::Usual)),
            ("openai/GPT-5.10-sol", gpt((5, 10), Gpt::Usual)),
            ("gpt-5-2025-08-07", gpt((5, 0), Gpt::Usual)),
            ("gpt-5.1-codex-max", gpt((5, 1), Gpt::OnlyResponses)),
            ("ft:o4-mini-2025-04-16:acme:pro:id", gpt((5, 0), Gpt::Usual)),
            ("o3-deep-research", gpt((5, 0), Gpt::OnlyResponses)),
            ("gpt-oss-120b", Family::Other),
            ("olmo-2-pro", Family::Other),
            ("claude-3-7-sonnet-20250219", Family::Claude((3, 7))),
            ("claude-opus-4-20250514", Family::Claude((4, 0))),
            ("us.anthropic.claude-opus-4-7-v1:0", Family::Claude((4, 7))),
            ("anthropic/claude-sonnet-4.6", Family::Claude((4, 6))),
            ("claude-haiku-4-5@20251001", Family::Claude((4, 5))),
            ("gemini-2.5-pro", Family::Gemini((2, 5))),
            ("gemini-flash-latest", Family::Gemini((3, 0))),
        ] {
            assert_eq!(Family::of(name), family, "{name}");
        }
    }
}
