//! The packed containers against plain vectors.

use narrowcast::*;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

fn pack_bit_by_bit(codes: &[u8], width: usize) -> Vec<u8> {
    let bits: Vec<u8> =
        codes.iter().flat_map(|code| (0..width).map(move |bit| code >> bit & 1)).collect();
    bits.chunks(8).map(|byte| byte.iter().rev().fold(0, |all, bit| all << 1 | bit)).collect()
}

fn check<T: Packable + bytemuck::NoUninit>() {
    let mut rng = SmallRng::seed_from_u64(1);
    let width = T::ELEMENT.bits() as usize;
    let (mut packed, mut plain) = (PackedVec::<T>::new(), Vec::<T>::new());
    for step in 0..if cfg!(miri) { 8 } else { 2000 } {
        let cast =
            Cast::new().rounding(Rounding::Stochastic { seed: step }).overflow(Overflow::Saturate);
        let floats: Vec<f32> = (0..plain.len() + 90).map(|_| rng.random_range(-9.0..9.0)).collect();
        let values: Vec<T> = floats.iter().zip(0..).map(|(&x, i)| cast.at(i).apply(x)).collect();
        let start = rng.random_range(0..=plain.len());
        let end = rng.random_range(start..=plain.len());
        match rng.random_range(0..7) {
            0 => {
                packed.push(values[0]);
                plain.push(values[0]);
            }
            1 => assert_eq!(packed.pop(), plain.pop()),
            2 => {
                packed.truncate(end + 20);
                plain.truncate(end + 20);
            }
            3 => {
                let count = rng.random_range(0..90);
                packed.extend_from_slice(&floats[..count], cast);
                plain.extend(&values[..count]);
            }
            4 if start < end => {
                packed.slice_mut(start..).set(end - start - 1, values[0]);
                plain[end - 1] = values[0];
            }
            _ => {
                packed
                    .slice_mut(start..)
                    .slice_mut(..end - start)
                    .convert_from(&floats[..end - start], cast);
                plain[start..end].copy_from_slice(&values[..end - start]);
            }
        }
        assert_eq!(packed.as_bytes(), pack_bit_by_bit(bytemuck::cast_slice(&plain), width));
        assert_eq!(packed.get(end), plain.get(end).copied());

        let range = start.min(plain.len())..end.min(plain.len());
        let view =
            PackedSlice::<T>::new(packed.as_bytes(), plain.len()).unwrap().slice(range.clone());
        assert!(view.iter().rev().eq(plain[range.clone()].iter().rev().copied()));
        let expected =
            plain[range].iter().zip(0..).map(|(&x, i)| cast.at(i).apply::<T, F4E2M1FN>(x));
        assert!(view.to_vec::<F4E2M1FN>(cast).into_iter().eq(expected));
    }
    assert_eq!(packed, plain.iter().copied().collect());
    assert_eq!(packed.into_iter().collect::<Vec<_>>(), plain);
}

#[test]
fn every_width_behaves_as_a_vec() {
    check::<U1>();
    check::<I2>();
    check::<UInt<3>>();
    check::<I4>();
    check::<F4E2M1FN>();
    check::<Int<5>>();
    check::<F6E3M2FN>();
    check::<UInt<7>>();
    check::<F8E4M3FN>();
    check::<i8>();
}

#[test]
fn bytes_from_outside() {
    assert_eq!(
        PackedVec::<I4>::from_bytes(vec![0xCC, 0xFC], 3).unwrap().into_bytes(),
        [0xCC, 0x0C]
    );
    let message = PackedSlice::<F6E2M3FN>::new(&[0; 4], 4).unwrap_err().to_string();
    assert_eq!(message, "the packed buffer has length 4, but must have length 3");
    assert!(PackedSliceMut::<U4>::new(&mut [], usize::MAX).is_err());
}

#[test]
#[should_panic(expected = "out of range")]
fn a_view_cannot_write_its_neighbours() {
    PackedSliceMut::<U4>::new(&mut [0], 2).unwrap().slice_mut(..1).set(1, U4::MAX);
}
