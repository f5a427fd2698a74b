//! The public bulk functions. The library's unit tests cover each kernel at each SIMD level.

use narrowcast::*;

fn pack(element: Element, values: &[i8]) -> Vec<u8> {
    let converter = Converter::new(Element::I8, element, Cast::new()).unwrap().packed_target(true);
    let mut packed = vec![0xFF; converter.target_bytes(values.len()).unwrap()];
    converter.convert(bytemuck::cast_slice(values), &mut packed, values.len()).unwrap();
    packed
}

#[test]
fn packing_puts_the_lowest_bits_first() {
    assert_eq!(pack(I4::ELEMENT, &[1, 2, 3, 4, 5, 6, 7, -1]), [0x21, 0x43, 0x65, 0xF7]);
    assert_eq!(pack(I4::ELEMENT, &[-4, -4, -4]), [0xCC, 0x0C]);
    // The codes of 1, 2, -1 and 7 are 0x08, 0x10, 0x28 and 0x1E.
    assert_eq!(pack(Element::F6E2M3FN, &[1, 2, -1, 7]), [0x08, 0x84, 0x7A]);
}

#[test]
fn strides_depend_on_packing() {
    let strides =
        |converter: Converter| [converter.source_stride_bits(), converter.target_stride_bits()];
    let converter = Converter::between(Element::F6E2M3FN, I4::ELEMENT, Cast::new());
    assert_eq!(strides(converter), [8, 8]);
    assert_eq!(strides(converter.packed_source(true)), [6, 8]);
    assert_eq!(strides(converter.packed_target(true)), [8, 4]);
}

#[test]
fn losses_are_counted_by_kind() {
    let values = [1.0, 0.0, 1e-9, -1e-9, 464.0, 465.0, -1e9, f32::INFINITY, f32::NAN].repeat(50);
    let count = |target: Element, cast: Cast| {
        let codes: Vec<u64> = values.iter().map(|x| x.to_bits().into()).collect();
        let (_, losses) = crate::types::convert_codes(Element::F32, target, cast, &codes);
        [losses.overflowed(), losses.clamped(), losses.underflowed(), losses.nans()].map(|n| n / 50)
    };
    let (nearest, truncate) = (Cast::new(), Cast::new().rounding(Rounding::TowardZero));
    assert_eq!(count(Element::F8E4M3FN, nearest), [3, 0, 2, 1]);
    assert_eq!(count(Element::F8E4M3FN, truncate), [1, 1, 2, 1]);
    assert_eq!(count(Element::F16, nearest), [1, 0, 2, 1]);
    assert_eq!(count(Element::F16, nearest.overflow(Overflow::Saturate)), [2, 0, 2, 1]);
    assert_eq!(count(Element::F8E8M0FNU, nearest), [4, 0, 0, 1]);
    assert_eq!(count(Element::U8, truncate), [5, 0, 1, 1]);
}

#[test]
fn wrong_buffers_are_refused_and_left_alone() {
    let converter = Converter::new(Element::F32, Format::F4E2M1FN, Cast::new()).unwrap();
    let mut target = [9; 3];
    let message = |result: Result<(), Error>| result.unwrap_err().to_string();
    assert_eq!(
        message(converter.convert(&[0; 11], &mut target, 3)),
        "the source buffer has length 11, but must have length 12"
    );
    assert_eq!(
        message(converter.packed_target(true).convert(&[0; 12], &mut target, 3)),
        "the target buffer has length 3, but must have length 2"
    );
    assert!(message(converter.convert(&[], &mut target, usize::MAX)).contains("too large"));
    assert_eq!(target, [9; 3]);
}

#[test]
#[should_panic(expected = "differ in length")]
fn unequal_slices_panic() {
    convert(&[0.0_f32; 2], &mut [F16::default(); 3], Cast::new());
}

#[test]
fn any_split_gives_the_scalar_results() {
    let values: Vec<f32> = (0..300).map(|i| (i as f32).sin()).collect();
    let cast = Cast::new().rounding(Rounding::Stochastic { seed: 5 }).at(u64::MAX - 100);
    let one_by_one = values.iter().zip(0..).map(|(&x, i)| F8E5M2::from_f32_with(x, cast.at(i)));
    let expected: Vec<_> = one_by_one.collect();
    for split in 0..values.len() {
        let mut results = vec![F8E5M2::default(); values.len()];
        convert(&values[..split], &mut results[..split], cast);
        convert(&values[split..], &mut results[split..], cast.at(split as u64));
        assert_eq!(results, expected);
    }
}

/// The decode is large enough to write around the cache.
#[test]
#[cfg(feature = "rayon")]
fn any_number_of_threads_gives_the_scalar_results() {
    let values: Vec<f32> = (0..4_500_003).map(|i| (i as f32).sin() * 9.0).collect();
    let cast = Cast::new().rounding(Rounding::Stochastic { seed: 6 }).at((1 << 32) - 200_000);
    let one_by_one = values.iter().zip(0..).map(|(&x, i)| F6E2M3FN::from_f32_with(x, cast.at(i)));
    let expected: Vec<_> = one_by_one.collect();
    let expected_losses = convert_counted(&values, &mut expected.clone(), cast);

    let pack = Converter::new(Element::F32, Element::F6E2M3FN, cast).unwrap().packed_target(true);
    let unpack = Converter::new(Element::F6E2M3FN, Element::F32, cast).unwrap().packed_source(true);
    for threads in [1, 2, 3, 7] {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let count = values.len();
            let mut results = vec![F6E2M3FN::default(); count];
            assert_eq!(par_convert_counted(&values, &mut results, cast), expected_losses);
            assert!(results == expected);

            let mut packed = vec![0; pack.target_bytes(count).unwrap()];
            let mut decoded = vec![0.0_f32; count];
            pack.par_convert(bytemuck::cast_slice(&values), &mut packed, count).unwrap();
            unpack.par_convert(&packed, bytemuck::cast_slice_mut(&mut decoded), count).unwrap();
            assert!(decoded.into_iter().eq(expected.iter().map(|x| x.to_f32())));
        });
    }
}
