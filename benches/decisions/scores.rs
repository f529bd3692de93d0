//! Accuracy and calibration of a set of answers.

const BINS: usize = 10;

#[derive(Clone, Copy)]
pub(crate) struct Answer {
    /// The probability of the likeliest option.
    pub(crate) confidence: f64,
    pub(crate) is_right: bool,
}

/// Such as "108 of 120 (90%)".
pub(crate) fn share(of: impl IntoIterator<Item = bool>) -> String {
    let (count, total) = of.into_iter().fold((0, 0), |(count, total), holds| (count + u32::from(holds), total + 1));
    format!("{count} of {total} ({:.0}%)", 100.0 * f64::from(count) / f64::from(total.max(1)))
}

pub(crate) fn mean_confidence(answers: &[Answer]) -> f64 {
    answers.iter().map(|answer| answer.confidence).sum::<f64>() / answers.len() as f64
}

/// Expected calibration error: the gap between confidence and accuracy in bins of equal width, weighted by their size.
pub(crate) fn calibration_error(answers: &[Answer]) -> f64 {
    let mut gaps = [0.0; BINS];
    for Answer { confidence, is_right } in answers {
        gaps[((confidence * BINS as f64) as usize).min(BINS - 1)] += confidence - f64::from(*is_right);
    }
    gaps.iter().map(|gap| gap.abs()).sum::<f64>() / answers.len() as f64
}
