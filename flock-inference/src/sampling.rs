//! Samples the next token from those that the schema allows.

use llguidance::toktrie::SimpleVob;

/// Subtracted from the logit of a recent word. It tips close calls away from a loop, and leaves quotations alone.
const REPETITION_PENALTY: f32 = 1.0;

/// Draws one of the `allowed` tokens after penalising the `recent` ones. Temperature zero gives the likeliest token.
pub(crate) fn sample(
    logits: &mut [f32],
    allowed: &SimpleVob,
    recent: impl IntoIterator<Item = u32>,
    temperature: f64,
) -> Option<u32> {
    for token in recent {
        logits[token as usize] -= REPETITION_PENALTY;
    }
    // The largest logit after adding Gumbel noise is a draw from the softmax.
    let noise = || if temperature > 0.0 { -temperature * (-fastrand::f64().ln()).ln() } else { 0.0 };
    let scored = allowed.iter().filter_map(|token| {
        let logit = *logits.get(token as usize)?;
        Some((token, f64::from(logit) + noise()))
    });
    scored.max_by(|(_, left), (_, right)| left.total_cmp(right)).map(|(token, _)| token)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_the_mask_the_penalty_and_the_temperature() {
        let logits = vec![9.0, 2.0, 1.5];
        let allowed = SimpleVob::from_slice(&[false, true, true]);
        assert_eq!(sample(&mut logits.clone(), &allowed, [], 0.0), Some(1));
        assert_eq!(sample(&mut logits.clone(), &allowed, [1], 0.0), Some(2));
        fastrand::seed(1);
        let likelier = (0..2000).filter(|_| sample(&mut logits.clone(), &allowed, [], 0.5) == Some(1)).count();
        assert!((1400..1520).contains(&likelier), "softmax gives 1462 of 2000, not {likelier}");
    }
}
