//! Ranks every float format by the error that it leaves on the same values.
//!
//! `cargo run --example compare_formats`

use narrowcast::{Cast, Converter, Element, Error, Overflow, TypeNames};

fn main() -> Result<(), Error> {
    let values: Vec<f32> =
        (0..100_000).map(|i| (i as f32).sin() * (i as f32 * 0.37).cos()).collect();
    let cast = Cast::new().overflow(Overflow::Saturate);

    let elements = TypeNames::ALL.iter().filter_map(TypeNames::element);
    for element in elements.filter(|e| e.format().is_some() && e.is_signed() && e.bits() <= 16) {
        let encode = Converter::new(Element::F32, element, cast)?.packed_target(true);
        let mut packed = vec![0; encode.target_bytes(values.len()).expect("it fits in memory")];
        let losses =
            encode.convert_counted(bytemuck::cast_slice(&values), &mut packed, values.len())?;

        let decode = Converter::new(element, Element::F32, cast)?.packed_source(true);
        let mut decoded = vec![0.0_f32; values.len()];
        decode.convert(&packed, bytemuck::cast_slice_mut(&mut decoded), values.len())?;

        let signal: f32 = values.iter().map(|x| x * x).sum();
        let noise: f32 = values.iter().zip(&decoded).map(|(x, y)| (x - y) * (x - y)).sum();
        let (sqnr, zeros) = (10.0 * (signal / noise).log10(), losses.underflowed());
        println!("{element:<20} {:>7} bytes {sqnr:>6.1} dB {zeros:>6} fell to zero", packed.len());
    }
    Ok(())
}
