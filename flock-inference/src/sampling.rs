//! Samples the next token from those that the schema allows.

use fastrand::Rng;
use llguidance::toktrie::SimpleVob;

/// Subtracted from the logit of a recent word. It tips close calls away from a loop, and leaves quotations alone.
const REPETITION_PENALTY: f32 = 1.0;

pub(crate) struct Sampler {
    temperature: f64,
    top_p: Option<f64>,
    random: Rng,
}

impl Sampler {
    pub(crate) fn new(temperature: Option<f64>, top_p: Option<f64>, seed: Option<u64>) -> Self {
        Self { temperature: temperature.unwrap_or(0.0), top_p, random: seed.map_or_else(Rng::new, Rng::with_seed) }
    }

    /// Draws one of the `allowed` tokens after penalising the `recent` ones. Temperature zero gives the likeliest token.
    pub(crate) fn sample(
        &mut self,
        logits: &mut [f32],
        allowed: &SimpleVob,
        recent: impl IntoIterator<Item = u32>,
    ) -> Option<u32> {
        for token in recent {
            logits[token as usize] -= REPETITION_PENALTY;
        }
        let scored = allowed.iter().filter_map(|token| Some((token, f64::from(*logits.get(token as usize)?))));
        let mut scored: Vec<_> = scored.collect();
        if self.temperature > 0.0 {
            self.top_p.iter().for_each(|top_p| keep_likeliest(&mut scored, *top_p, self.temperature));
            // The largest logit after adding Gumbel noise is a draw from the softmax.
            scored.iter_mut().for_each(|(_, logit)| *logit -= self.temperature * (-self.random.f64().ln()).ln());
        }
        scored.into_iter().max_by(|(_, left), (_, right)| left.total_cmp(right)).map(|(token, _)| token)
    }
}

/// Keeps the fewest tokens that together have `share` of the probability.
fn keep_likeliest(scored: &mut Vec<(u32, f64)>, share: f64, temperature: f64) {
    scored.sort_unstable_by(|(_, left), (_, right)| right.total_cmp(left));
    let Some(&(_, best)) = scored.first() else { return };
    let weight = |(_, logit): &(u32, f64)| ((logit - best) / temperature).exp();
    let mut wanted = share * scored.iter().map(weight).sum::<f64>();
    let last = scored.iter().position(|token| {
        wanted -= weight(token);
        wanted <= 0.0
    });
    scored.truncate(last.map_or(scored.len(), |last| last + 1));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn draws(temperature: f64, top_p: Option<f64>, seed: u64, recent: &[u32]) -> Vec<u32> {
        let mut sampler = Sampler::new(Some(temperature), top_p, Some(seed));
        let allowed = SimpleVob::from_slice(&[false, true, true]);
        (0..2000).map(|_| sampler.sample(&mut [9.0, 2.0, 1.5], &allowed, recent.to_vec()).unwrap()).collect()
    }

    #[test]
    fn follows_the_mask_the_penalty_and_the_temperature() {
        assert_eq!(draws(0.0, None, 1, &[]), [1; 2000]);
        assert_eq!(draws(0.0, None, 1, &[1]), [2; 2000]);
        let likelier = draws(0.5, None, 1, &[]).into_iter().filter(|token| *token == 1).count();
        assert!((1400..1520).contains(&likelier), "softmax gives 1462 of 2000, not {likelier}");
    }

    #[test]
    fn a_seed_repeats_the_draws_and_top_p_leaves_out_the_unlikely() {
        assert_eq!(draws(0.5, None, 1, &[]), draws(0.5, None, 1, &[]));
        assert_ne!(draws(0.5, None, 1, &[]), draws(0.5, None, 2, &[]));
        // The likelier token has a probability of 0.73.
        assert_eq!(draws(0.5, Some(0.7), 1, &[]), [1; 2000]);
        assert!(draws(0.5, Some(0.8), 1, &[]).contains(&2));
    }
}
