//! Prints each conversion's rate beside the memory limit and other crates.
//!
//! `cargo bench` runs every row; `cargo bench -- e4m3fn` runs those whose name has that text,
//! where `$` stands for the end of the name.

mod blocks;
mod limit;
mod race;

use half::slice::HalfFloatSliceExt;
use narrowcast::*;
use race::{Contender, Track};

fn bulk(from: Element, to: Element, cast: Cast, packed: bool) -> Contender {
    let converter = Converter::new(from, to, cast).unwrap();
    let converter = converter.packed_source(packed).packed_target(packed);
    Contender::new("narrowcast", move |source, target, count| {
        converter.convert(source, target, count).unwrap();
    })
}

/// A crate without a slice function, in a plain loop.
fn each<S: bytemuck::Pod, T: bytemuck::Pod>(
    name: &'static str,
    convert: impl Fn(S) -> T + 'static,
) -> Contender {
    Contender::new(name, move |source, target, _| {
        let pairs = bytemuck::cast_slice(source).iter().zip(bytemuck::cast_slice_mut(target));
        pairs.for_each(|(&source, target)| *target = convert(source));
    })
}

/// The other crates' conversions between `element` and `f32`: encoders, then decoders.
fn peers(element: Element) -> [Vec<Contender>; 2] {
    let [mut encoders, mut decoders] = [Vec::new(), Vec::new()];
    macro_rules! slices {
        ($($ours:ident => $theirs:ty),*) => {$(
            if element == Element::$ours {
                use bytemuck::{cast_slice, cast_slice_mut};
                encoders.push(Contender::new("half", |source, target, _| {
                    cast_slice_mut::<_, $theirs>(target).convert_from_f32_slice(cast_slice(source));
                }));
                decoders.push(Contender::new("half", |source, target, _| {
                    cast_slice::<_, $theirs>(source).convert_to_f32_slice(cast_slice_mut(target));
                }));
            }
        )*};
    }
    macro_rules! loops {
        ($peer:ident: $($ours:ident => $theirs:ident),*) => {$(
            if element == Element::$ours {
                encoders.push(each(stringify!($peer), |x| $peer::$theirs::from_f32(x).to_bits()));
                decoders.push(each(stringify!($peer), |x| $peer::$theirs::from_bits(x).to_f32()));
            }
        )*};
    }
    slices!(F16 => half::f16, BF16 => half::bf16);
    loops!(float8: F8E4M3FN => F8E4M3, F8E5M2 => F8E5M2);
    loops!(microfloat:
        F8E3M4 => f8e3m4, F8E4M3 => f8e4m3, F8E4M3B11FNUZ => f8e4m3b11fnuz, F8E4M3FN => f8e4m3fn,
        F8E4M3FNUZ => f8e4m3fnuz, F8E5M2 => f8e5m2, F8E5M2FNUZ => f8e5m2fnuz, F8E8M0FNU => f8e8m0fnu,
        F6E2M3FN => f6e2m3fn, F6E3M2FN => f6e3m2fn, F4E2M1FN => f4e2m1fn
    );
    [encoders, decoders]
}

fn main() {
    let mut track =
        Track::new(std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect());
    let mut row = |from: Element, to: Element, mode: Rounding, packed: bool, peers| {
        let mut name = format!("{from} → {to}");
        if packed {
            name += ", packed";
        }
        if mode != Rounding::TiesToEven {
            name += &format!(", {mode}");
        }
        let ours = bulk(from, to, Cast::new().rounding(mode), packed);
        track.race(&name, [from, to], packed, ours, peers);
    };

    let even = Rounding::TiesToEven;
    let narrow = |element: &Element| element.bits() <= 16 || *element == Element::TF32;
    let wanted = |element: &Element| {
        element.format().is_some() || [I4::ELEMENT, Element::I8].contains(element)
    };
    for element in
        TypeNames::ALL.iter().filter_map(TypeNames::element).filter(narrow).filter(wanted)
    {
        let [encoders, decoders] = peers(element);
        row(Element::F32, element, even, false, encoders);
        row(element, Element::F32, even, false, decoders);
        if element.bits() < 8 {
            row(Element::F32, element, even, true, Vec::new());
            row(element, Element::F32, even, true, Vec::new());
        }
    }
    for wide in [Element::BF16, Element::F16, Element::F64] {
        row(wide, Element::F8E4M3FN, even, false, Vec::new());
        row(Element::F8E4M3FN, wide, even, false, Vec::new());
    }
    for &mode in Rounding::ALL.iter().filter(|&&mode| mode != even) {
        row(Element::F32, Element::F8E4M3FN, mode, false, Vec::new());
        row(Element::F32, Element::BF16, mode, false, Vec::new());
    }
    blocks::race(&mut track);
}
