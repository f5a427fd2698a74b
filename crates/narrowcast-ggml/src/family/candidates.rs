//! What the searches try, for each kind of level.
//!
//! Each list starts with the choice that needs no search. The rest were picked one at a time from a fine
//! grid, each the one that most lowered the error that the earlier ones left, on the weights of GPT-2 and
//! SmolLM2-135M: first without importance, and then with that of their activations.

use crate::codec::Candidates;

pub(super) const SIGNED_3: Candidates<f32> = Candidates {
    all: &[-4.0, -3.2, -4.3, -3.7, -3.0, -4.5, -5.3, 4.3, -8.0, -4.8, 5.1, -6.1],
    without_importance: 6,
};

pub(super) const SIGNED_4: Candidates<f32> = Candidates {
    all: &[-8.0, -7.2, -8.3, -9.1, -10.2, -6.2, -8.7, -7.7, -6.9, -12.0, 8.5, -9.5, -8.5, -5.2],
    without_importance: 3,
};

pub(super) const SIGNED_5: Candidates<f32> = Candidates {
    all: &[
        -16.0, -15.1, -16.3, -14.1, -15.7, -14.8, -17.0, -13.0, -17.9, -12.1, -16.6, -20.4, -13.8,
        -15.3, -11.0,
    ],
    without_importance: 5,
};

pub(super) const SIGNED_6: Candidates<f32> = Candidates {
    all: &[
        -32.0, -31.1, -30.1, -29.0, -28.0, -27.0, -30.8, -26.0, -32.3, -29.8, -25.0, -22.1, -24.0,
        -31.7, -32.7, -23.0, -21.1, -34.3,
    ],
    without_importance: 10,
};

pub(super) const UNEVEN: Candidates<f32> = Candidates {
    all: &[
        -127.0, 114.0, -108.0, -132.0, -122.0, 110.0, 120.0, -136.0, 90.0, -104.0, -112.0, -86.0,
        -144.0, 130.0, 148.0, -154.0, -98.0, -118.0,
    ],
    without_importance: 10,
};

#[rustfmt::skip]
pub(super) const UNSIGNED_2: Candidates<[f32; 2]> = Candidates {
    all: &[
        [0.0, 0.0], [0.4, 0.3], [0.0, 0.4], [0.4, 0.0], [0.1, 0.3], [0.5, -0.2],
        [-0.1, 0.6], [-0.6, 0.4], [1.1, 0.4], [0.5, 1.1], [0.8, 0.8], [0.1, 1.3],
        [1.2, 0.1], [0.9, 0.5], [0.3, 0.6], [-0.3, 0.1],
    ],
    without_importance: 8,
};

#[rustfmt::skip]
pub(super) const UNSIGNED_4: Candidates<[f32; 2]> = Candidates {
    all: &[
        [0.0, 0.0], [-0.8, 0.2], [0.3, -0.1], [-0.1, 0.3], [-0.1, -0.8], [0.2, 0.2],
        [-0.8, -0.1], [-0.9, -0.9], [0.0, -0.2], [0.4, -0.2], [-0.1, 0.1], [-0.1, 0.7],
        [0.8, 0.3], [0.4, 0.7], [0.8, -0.1], [0.5, 0.4], [0.4, 1.1], [-0.3, 0.3],
        [-1.1, -0.7], [-0.7, -1.1], [-1.1, -0.1], [0.0, 1.2],
    ],
    without_importance: 11,
};

#[rustfmt::skip]
pub(super) const UNSIGNED_5: Candidates<[f32; 2]> = Candidates {
    all: &[
        [0.0, 0.0], [0.1, -0.9], [-0.9, -0.9], [-0.2, 0.2], [0.2, -0.1], [-1.9, -0.9],
        [0.2, -1.1], [-1.1, 0.2], [-1.8, -0.1], [-1.1, -0.8], [-0.1, 0.1], [0.5, -0.2],
        [0.0, 0.7], [-1.9, -1.9], [0.4, 0.4], [-1.8, -1.2], [-1.1, -1.8], [0.6, 0.2],
        [0.2, 0.6], [-0.2, -0.7], [0.9, 0.0], [-0.1, -0.3],
    ],
    without_importance: 11,
};
