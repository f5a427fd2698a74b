//! Shows why training in bf16 rounds stochastically: small updates survive on average.
//!
//! `cargo run --example stochastic_sum`

use narrowcast::{BF16, Cast, Rounding};

fn main() {
    let update = BF16::from_f32(0.001);
    println!("1 + 10,000 × {update} is {:.2}", 1.0 + 10_000.0 * update.to_f64());
    for mode in [Rounding::TiesToEven, Rounding::Stochastic { seed: 1 }] {
        let cast = Cast::new().rounding(mode);
        let weight =
            (0..10_000).fold(BF16::ONE, |weight, step| weight.add_with(update, cast.at(step)));
        println!("{mode:>12}: {weight}");
    }
}
