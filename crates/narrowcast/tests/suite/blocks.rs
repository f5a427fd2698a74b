//! Block formats through the public API. The library's unit tests cover each kernel.

use narrowcast::*;

/// The scale and the first element codes of one block, the rest of which is zeros.
fn block(quantizer: Quantizer, length: usize, start: &[f32]) -> (u8, Vec<u8>, Vec<f32>) {
    let mut values = vec![0.0; length];
    values[..start.len()].copy_from_slice(start);
    // Alone, and in a tensor long enough for a dense loop.
    let [alone, many] =
        [1, 64].map(|rows| quantizer.quantize(&values.repeat(rows), length).unwrap());
    assert_eq!(
        (many.elements(), many.scales()),
        (&*alone.elements().repeat(64), &*alone.scales().repeat(64))
    );
    let codes: Vec<u8> = match alone.layout().scheme().element().bits() {
        4 => alone.elements().iter().flat_map(|byte| [byte & 0xF, byte >> 4]).collect(),
        _ => alone.elements().into(),
    };
    (alone.scales()[0], codes[..start.len()].into(), alone.dequantize()[..start.len()].into())
}

#[test]
fn published_blocks() {
    let (mxfp8, mxfp4) = (Quantizer::new(Scheme::MXFP8), Quantizer::new(Scheme::MXFP4));
    assert_eq!(block(mxfp8, 32, &[957.0]), (0x80, vec![0x7E], vec![896.0]));
    assert_eq!(
        block(mxfp8.scale_rule(ScaleRule::Rceil), 32, &[957.0]),
        (0x81, vec![0x77], vec![960.0])
    );
    assert_eq!(block(mxfp8, 32, &[f32::from_bits(0x3FFF_FFFF)]).0, 0x77);
    assert_eq!(block(mxfp4, 32, &[f32::MIN_POSITIVE]), (0x00, vec![0x4], vec![f32::MIN_POSITIVE]));
    let ties = block(mxfp4, 32, &[0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5.0]);
    assert_eq!((ties.0, ties.1), (0x7F, vec![0, 2, 2, 4, 4, 6, 6]));

    let (nvfp4, small) = (
        Quantizer::new(Scheme::NVFP4).tensor_scale(TensorScale::Multiplier(1.0)),
        [6.0 / 512.0; 16],
    );
    assert_eq!(block(nvfp4, 16, &small), (0x01, vec![0x7; 16], small.into()));
    assert_eq!(block(nvfp4.smallest_scale(1.0 / 64.0), 16, &small).0, 0x08);
}

#[test]
fn each_rule_adds_one_at_its_threshold() {
    for (rule, first) in [
        (ScaleRule::Even, 7.0),
        (ScaleRule::Rceil, 6_f32.next_up()),
        (ScaleRule::Ceil, 4_f32.next_up()),
    ] {
        let scale =
            |amax: f32| block(Quantizer::new(Scheme::MXFP4).scale_rule(rule), 32, &[-amax]).0;
        assert_eq!([scale(first.next_down()), scale(first)], [0x7F, 0x80], "{rule}");
    }
}

#[test]
fn zeros_and_tiny_values_get_finite_scales() {
    for &scheme in Scheme::ALL {
        for (&rule, value) in
            scheme.scale_rules().iter().flat_map(|rule| [(rule, 0.0), (rule, 1e-45)])
        {
            let quantized =
                Quantizer::new(scheme).scale_rule(rule).quantize(&[value; 256], 128).unwrap();
            assert!(
                quantized.dequantize::<f32>().iter().all(|x| (0.0..=value).contains(x)),
                "{scheme} {rule}"
            );
            assert!(quantized.tensor_scale().is_none_or(|scale| scale.value().is_normal()));
        }
        assert!(
            Quantizer::new(scheme).quantize::<f32>(&[], 0).unwrap().dequantize::<f32>().is_empty()
        );
        assert_eq!(scheme.to_string().parse(), Ok(scheme));
    }
    assert!(TensorScale::divisor_for(f32::MIN_POSITIVE).value().is_finite());
}

#[test]
fn non_finite_values_poison_an_mx_block_and_stop_the_rest() {
    for (&scheme, special) in
        Scheme::ALL.iter().flat_map(|scheme| [(scheme, f32::NAN), (scheme, f32::NEG_INFINITY)])
    {
        let mut values = vec![1.0; 8192];
        values[5000] = special;
        match Quantizer::new(scheme).largest_magnitude(1.0).quantize(&values, 128) {
            Ok(quantized) => {
                assert_eq!(
                    (scheme.scale(), quantized.scales()[5000 / 32]),
                    (Element::F8E8M0FNU, 0xFF)
                );
                let decoded = quantized.dequantize::<f32>();
                assert!((0..8192).all(|i| if i / 32 == 5000 / 32 {
                    decoded[i].is_nan()
                } else {
                    decoded[i] == 1.0
                }));
            }
            Err(error) => {
                assert!(
                    error.to_string().contains("index 5000")
                        && scheme.scale() != Element::F8E8M0FNU
                );
                assert_eq!(
                    Quantizer::new(scheme).quantize(&values, 128).unwrap_err().non_finite_index(),
                    Some(5000)
                );
            }
        }
    }
}

#[test]
fn a_small_f16_tensor_quantizes_as_its_f32_copy() {
    let halves: Vec<F16> = (0..1024).map(|i| F16::from_f32(0.01 * (i as f32).sin())).collect();
    let singles: Vec<f32> = halves.iter().map(|x| x.to_f32()).collect();
    let quantizer = Quantizer::new(Scheme::NVFP4);
    assert_eq!(quantizer.quantize(&halves, 64), quantizer.quantize(&singles, 64));
    let multiplier = quantizer.quantize(&halves, 64).unwrap().tensor_scale();
    assert_eq!(multiplier, Some(TensorScale::Multiplier(F16::from_f32(0.01).to_f32() / 2688.0)));
}

#[test]
fn a_tensor_in_pieces_equals_the_whole() {
    let values: Vec<f32> = (0..640).map(|i| (i as f32).sin() * i as f32).collect();
    for scheme in [Scheme::NVFP4, Scheme::FP8_TENSOR] {
        let quantizer = Quantizer::new(scheme).rounding(Rounding::Stochastic { seed: 1 });
        let whole = quantizer.quantize(&values, 64).unwrap().dequantize::<f32>();
        let piece = quantizer
            .largest_magnitude(largest_magnitude(&values))
            .at(64)
            .quantize(&values[64..128], 64);
        assert_eq!(piece.unwrap().dequantize::<f32>(), whole[64..128]);
    }
}

/// The target is large enough to be written around the cache.
#[test]
fn a_large_tensor_dequantizes_at_any_alignment() {
    let row: Vec<f32> = (0..96).map(|i| [0.5, -6.0, 3.0][i % 3]).collect();
    let values = row.repeat(45_001);
    let quantized = Quantizer::new(Scheme::MXFP4).quantize(&values, 96).unwrap();
    let mut buffer = vec![0.0_f32; values.len() + 4];
    for offset in 0..4 {
        quantized.dequantize_into(&mut buffer[offset..][..values.len()]);
        assert!(buffer[offset..][..values.len()] == values);
    }
}

#[test]
#[cfg(feature = "rayon")]
fn threads_give_the_same_result() {
    let mut values: Vec<f32> = (0..400_000).map(|i| (i as f32).sin() * (i as f32).sqrt()).collect();
    for (&scheme, row_length) in Scheme::ALL
        .iter()
        .flat_map(|scheme| [1, 625, 640, 200_000, 400_000].map(|length| (scheme, length)))
    {
        let quantizer = Quantizer::new(scheme).rounding(Rounding::Stochastic { seed: 2 });
        let expected = quantizer.quantize(&values, row_length).unwrap();
        let (mut elements, mut scales) =
            (vec![0; expected.elements().len()], vec![0; expected.scales().len()]);
        let view =
            quantizer.par_quantize_into(&values, row_length, &mut elements, &mut scales).unwrap();
        assert!(view == expected.view(), "{scheme} in rows of {row_length}");
        let mut decoded = vec![BF16::ZERO; values.len()];
        view.par_dequantize_into(&mut decoded);
        assert!(decoded == expected.dequantize::<BF16>(), "{scheme} in rows of {row_length}");
    }
    for (scheme, row_length) in [(Scheme::NVFP4, 640), (Scheme::AFFINE4, 640), (Scheme::INT4, 625)]
    {
        let importance: Vec<f32> = (0..row_length).map(|column| (column % 7) as f32).collect();
        let quantizer = Quantizer::new(scheme).importance(&importance);
        let expected = quantizer.quantize(&values, row_length).unwrap();
        let (mut elements, mut scales) =
            (expected.elements().to_vec(), vec![0; expected.scales().len()]);
        let view = quantizer.par_quantize_into(&values, row_length, &mut elements, &mut scales);
        assert!(view == Ok(expected.view()), "{scheme} with importance");
    }
    values[300_001] = f32::NAN;
    let error = Quantizer::new(Scheme::INT4)
        .par_quantize_into(&values, 640, &mut [0; 200_000], &mut [0; 12_500])
        .unwrap_err();
    assert_eq!(error.non_finite_index(), Some(300_001));

    // One piece's NaN is the whole tensor's, even under a maximum that was given.
    let one_block = Scheme::MXFP8.with_block(Block::Tensor).unwrap();
    let (mut elements, mut scales) = (vec![1; values.len()], [0]);
    Quantizer::new(one_block)
        .largest_magnitude(700.0)
        .par_quantize_into(&values, 640, &mut elements, &mut scales)
        .unwrap();
    assert!(scales == [0xFF] && elements.iter().all(|&code| code == 0));
}

#[test]
fn a_view_refuses_a_tensor_scale_that_cannot_decode() {
    use TensorScale::{Divisor, Multiplier};
    let layout = Scheme::NVFP4.layout(2, 2).unwrap();
    // The e2m1 codes of 1 and 6, under a scale of 1.
    let decode = |tensor_scale| {
        let mut values = [f32::NAN; 2];
        QuantizedView::new(layout, &[0x72], &[0x38], Some(tensor_scale))?
            .dequantize_into(&mut values);
        Ok::<_, Error>(values)
    };
    assert_eq!(decode(Divisor(4.0)), Ok([0.25, 1.5]));
    assert_eq!(decode(Multiplier(-2.0)), Ok([-2.0, -12.0]));
    for for_zeros in [Multiplier(0.0), Divisor(f32::INFINITY)] {
        assert_eq!(decode(for_zeros), Ok([0.0; 2]));
    }
    let nan = f32::NAN;
    for bad in [Multiplier(nan), Multiplier(f32::INFINITY), Divisor(nan), Divisor(0.0)] {
        assert!(decode(bad).unwrap_err().to_string().contains("tensor scale"), "{bad:?}");
    }
}

#[test]
fn a_quotient_too_small_for_f32_counts_as_an_underflow() {
    let mut values = [0.0_f32; 32];
    values[..2].copy_from_slice(&[1e6, 1e-42]);
    let (mut elements, mut scales) = ([0; 16], [0]);
    let quantizer = Quantizer::new(Scheme::MXFP4);
    let (_, losses) =
        quantizer.quantize_into_counted(&values, 32, &mut elements, &mut scales).unwrap();
    assert_eq!(losses.underflowed(), 1);
}

#[test]
fn some_rows_decode_as_they_do_in_the_whole() {
    let tiles = Scheme::NVFP4.with_block(Block::Tile { rows: 4, columns: 16 }).unwrap();
    for (&scheme, row_length) in
        Scheme::ALL.iter().chain([&tiles]).flat_map(|s| [(s, 72), (s, 576)])
    {
        let values: Vec<f32> = (0..10 * row_length).map(|i| (i as f32).sin() * i as f32).collect();
        let quantized = Quantizer::new(scheme).quantize(&values, row_length).unwrap();
        let whole = quantized.dequantize::<f32>();
        for rows in (0..=10).flat_map(|start| (start..=10).map(move |end| start..end)) {
            let expected = &whole[rows.start * row_length..rows.end * row_length];
            let cuts_a_tile =
                scheme == tiles && rows.start % 4 != 0 && rows.end > rows.start.next_multiple_of(4);
            match quantized.view().rows(rows.clone()) {
                Ok(view) => {
                    assert!(
                        !cuts_a_tile && view.dequantize::<f32>() == expected,
                        "{scheme} {rows:?}"
                    );
                    assert_eq!(Ok(view.layout()), scheme.layout(expected.len(), row_length));
                }
                Err(error) => assert!(cuts_a_tile, "{scheme} {rows:?}: {error}"),
            }
        }
        assert!(quantized.view().rows(9..11).is_err());
    }
    let odd = Quantizer::new(Scheme::MXFP4).quantize(&[1.0, 2.0, 3.0, 4.0, 6.0, 1.0], 3).unwrap();
    assert_eq!(odd.view().rows(0..1).unwrap().dequantize::<f32>(), [1.0, 2.0, 3.0]);
    assert!(odd.view().rows(1..2).unwrap_err().to_string().contains("within a byte"));
}

#[test]
fn swizzling_follows_the_formula_of_cublas() {
    for shape @ [rows, columns] in [[0_usize, 5], [1, 1], [128, 4], [130, 9], [300, 16]] {
        let scales: Vec<u8> = (0..rows * columns).map(|i| (i % 255 + 1) as u8).collect();
        let mut expected = vec![0; rows.div_ceil(128) * columns.div_ceil(4) * 512];
        for (index, &scale) in scales.iter().enumerate() {
            let [r, c] = [index / columns, index % columns];
            let tile = r / 128 * columns.div_ceil(4) + c / 4;
            expected[tile * 512 + r % 32 * 16 + r % 128 / 32 * 4 + c % 4] = scale;
        }
        let mut swizzled = vec![0xA5; swizzled_bytes(shape).unwrap()];
        swizzle(&scales, shape, &mut swizzled).unwrap();
        assert_eq!(swizzled, expected);
        let mut restored = vec![0; scales.len()];
        unswizzle(&expected, shape, &mut restored).unwrap();
        assert_eq!(restored, scales);
    }
    assert!(swizzle(&[0; 4], [2, 2], &mut [0; 4]).is_err());
    assert!(unswizzle(&[], [usize::MAX, 2], &mut []).is_err());
}

#[test]
fn a_tensor_without_rows_may_have_rows_of_any_length() {
    for &scheme in Scheme::ALL {
        let quantized = Quantizer::new(scheme).quantize::<f32>(&[], usize::MAX).unwrap();
        assert!(quantized.dequantize::<f32>().is_empty(), "{scheme}");
    }
}

#[test]
fn only_integers_and_indices_under_float_scales_have_adjustable_groups() {
    let adjustable = Scheme::ALL.iter().filter(|scheme| scheme.has_adjustable_group());
    let names = "int4 affine2 affine3 affine4 affine5 affine6 affine8 nf4";
    assert!(adjustable.map(Scheme::to_string).eq(names.split(' ')));
    assert!(Scheme::INT4.with_block(Block::Group(32)).unwrap().has_adjustable_group());
}

#[test]
fn settings_are_filled_in_and_rounded() {
    let plain = Quantizer::new(Scheme::NVFP4).settings().unwrap();
    assert_eq!((plain.tensor_scale, plain.largest_magnitude), (None, None));
    assert_eq!(plain.smallest_scale, 1.0 / 512.0);

    let quantizer = Quantizer::new(Scheme::MXFP4).rounding(Rounding::ToOdd).at(9);
    let given = quantizer.smallest_scale(0.3).largest_magnitude(5.0).settings().unwrap();
    assert_eq!((given.scheme, given.scale_rule), (Scheme::MXFP4, ScaleRule::Floor));
    assert_eq!(
        given.cast,
        Cast::new().rounding(Rounding::ToOdd).overflow(Overflow::Saturate).at(9)
    );
    assert_eq!((given.tensor_scale, given.largest_magnitude), (None, Some(5.0)));
    assert_eq!(given.smallest_scale, 0.5);
    assert!(quantizer.scale_rule(ScaleRule::Max).settings().is_err());
}

#[test]
fn wrong_settings_name_their_fault() {
    let (mxfp4, nvfp4) = (Quantizer::new(Scheme::MXFP4), Quantizer::new(Scheme::NVFP4));
    let run = |quantizer: Quantizer, row_length| quantizer.quantize(&[1.0; 32], row_length).err();
    for (error, fault) in [
        (run(mxfp4, 5), "row length"),
        (run(mxfp4, 0), "row length"),
        (run(mxfp4.scale_rule(ScaleRule::Max), 32), "lacks that scale rule"),
        (
            run(Quantizer::new(Scheme::FP8).scale_rule(ScaleRule::Search), 32),
            "lacks that scale rule",
        ),
        (run(mxfp4.tensor_scale(TensorScale::Divisor(1.0)), 32), "only NVFP4"),
        (run(nvfp4.tensor_scale(TensorScale::Divisor(0.0)), 32), "positive, finite"),
        (run(nvfp4.tensor_scale(TensorScale::Multiplier(f32::NAN)), 32), "positive, finite"),
        (run(nvfp4.largest_magnitude(-1.0), 32), "not negative"),
        (
            mxfp4.quantize_into(&[1.0; 32], 32, &mut [0; 16], &mut [0; 2]).err(),
            "scales has length 2",
        ),
        (mxfp4.importance(&[1.0; 31]).quantize(&[1.0; 32], 32).err(), "importance has length 31"),
        (mxfp4.importance(&[-1.0]).quantize(&[1.0], 1).err(), "not negative"),
        (mxfp4.importance(&[f32::NAN]).quantize(&[1.0], 1).err(), "finite"),
        (
            mxfp4.scale_rule(ScaleRule::Ceil).importance(&[1.0]).quantize(&[1.0], 1).err(),
            "needs the scale rule search",
        ),
        (
            Quantizer::new(Scheme::NF4).importance(&[1.0]).quantize(&[1.0], 1).err(),
            "importance needs the scale rule search, which only",
        ),
        (Quantizer::new(Scheme::AFFINE4).quantize(&[-3e38, 3e38], 2).err(), "range of a block"),
        (
            run(Quantizer::new(Scheme::AFFINE4.with_offset(Offset::ZeroPoint).unwrap()), 32),
            "only decodes",
        ),
        (Scheme::INT4.with_offset(Offset::Added).err(), "only the affine"),
        (Scheme::AFFINE4.with_block(Block::Tensor).err(), "as large as the tensor"),
        (Scheme::NF4.with_scale(Element::F8E8M0FNU).err(), "a scale must be"),
        (Scheme::INT4.with_block(Block::Group(0)).err(), "empty"),
        (Scheme::FP8.with_scale(Element::F8E4M3FN).err(), "a scale must be"),
        (Scheme::new(Element::F16, Element::F32, Block::Row).err(), "elements must be"),
    ] {
        let message = error.expect(fault).to_string();
        assert!(message.contains(fault), "{message}");
    }
}
