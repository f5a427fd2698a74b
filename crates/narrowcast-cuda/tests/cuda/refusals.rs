use narrowcast::*;
use narrowcast_cuda::{Gpu, Job};

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T, narrowcast_cuda::Error>, message: &str) {
    let error = outcome.unwrap_err().to_string();
    assert!(error.contains(message), "{error}");
}

#[test]
fn jobs_that_no_kernel_serves() {
    let convert =
        |from, count| Job::convert(&Converter::between(from, Element::F16, Cast::new()), count);
    assert_refused(convert(Element::F64, 1), "do not convert float64");
    assert_refused(convert(Element::I32, 1), "do not convert int32");
    assert_refused(convert(Element::F32, usize::MAX), "too large");
    assert_refused(convert(Element::F32, 1).unwrap().compile("compute_90"), "such as sm_90");

    let quantize = |quantizer, from, count| Job::quantize(&quantizer, from, count, 32);
    let mxfp4 = Quantizer::new(Scheme::MXFP4);
    assert_refused(quantize(Quantizer::new(Scheme::INT4), Element::F32, 32), "not int4");
    assert_refused(
        quantize(mxfp4.scale_rule(ScaleRule::Max), Element::F32, 32),
        "lacks that scale rule",
    );
    assert_refused(quantize(mxfp4, Element::I8, 32), "not int8");
    assert_refused(quantize(mxfp4, Element::F32, 33), "row length");
    let job = quantize(mxfp4, Element::BF16, 64).unwrap();
    assert_eq!([job.source_bytes(), job.target_bytes(), job.scale_bytes()], [128, 32, 2]);
}

#[test]
fn a_job_takes_the_tensor_scales_that_the_cpu_takes() {
    let layout = Scheme::NVFP4.layout(16, 16).unwrap();
    for value in [1.0, 0.0, -1.0, f32::INFINITY, f32::NAN] {
        for scale in [TensorScale::Multiplier(value), TensorScale::Divisor(value)] {
            let on_cpu = QuantizedView::new(layout, &[0; 8], &[0], Some(scale));
            let on_gpu = Job::dequantize(layout, Some(scale), Element::F32);
            assert_eq!(on_gpu.is_ok(), on_cpu.is_ok(), "{scale:?}");
        }
    }
}

#[test]
fn a_missing_driver_or_device_is_an_error() {
    let error = Gpu::new(u32::MAX).unwrap_err().to_string();
    assert!(
        error.contains("Install NVIDIA's driver") || error.contains("could not open device"),
        "{error}"
    );
}
