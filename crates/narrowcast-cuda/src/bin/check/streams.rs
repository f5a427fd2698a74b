//! Jobs in a CUDA graph, captured while another thread uses the device.

use std::{ptr, thread};

use cudarc::driver::result::{self, stream::StreamKind};
use cudarc::driver::sys;
use narrowcast::{Cast, F8E5M2, Quantizer, Scheme};
use narrowcast_cuda::Gpu;
use rand::SeedableRng;
use rand::rngs::SmallRng;

use crate::tensor_scales::{KINDS, RoundTrip};
use crate::{Outcome, device, failure, inputs};

pub(crate) fn capture(gpu: &Gpu, _: bool) -> Vec<String> {
    failure("a captured graph", device::in_context(gpu, || check(gpu))).into_iter().collect()
}

fn check(gpu: &Gpu) -> Outcome {
    let values = inputs::values(1 << 14, &mut SmallRng::seed_from_u64(0));
    let trip = RoundTrip::new(gpu, &KINDS[0], &values, 256)?;
    // SAFETY: each handle comes from the driver, and is used only until it is destroyed here. So
    // both streams are live for the calls that take them, and the graph is gone before `trip` is.
    unsafe {
        let captured = result::stream::create(StreamKind::NonBlocking)?;
        let other = result::stream::create(StreamKind::NonBlocking)?;
        let other_address = other.expose_provenance();

        // The strictest mode, and PyTorch's default.
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;
        result::stream::begin_capture(captured, mode)?;
        let launched = trip.launch(captured.cast());
        let work = || work_meanwhile(gpu, other_address);
        let worked = thread::scope(|scope| scope.spawn(work).join().unwrap());
        let graph = result::stream::end_capture(captured);
        launched.and(worked)?;

        let graph = graph?;
        let mut runnable = ptr::null_mut();
        sys::cuGraphInstantiateWithFlags(&mut runnable, graph, 0).result()?;
        result::graph::launch(runnable, captured)?;
        gpu.synchronize()?;
        result::graph::exec_destroy(runnable)?;
        result::graph::destroy(graph)?;
        result::stream::destroy(captured)?;
        result::stream::destroy(other)?;
    }
    trip.compare()
}

/// Each kind of call that must leave a capture alone.
///
/// # Safety
///
/// `stream` is the address of a live stream of the device.
unsafe fn work_meanwhile(gpu: &Gpu, stream: usize) -> Outcome {
    let values = [1.5_f32; 16];
    let mut fp8 = [F8E5M2::default(); 16];
    gpu.convert(&values, &mut fp8, Cast::new())?;

    let (mut elements, mut scales, mut decoded) = ([0; 8], [0], [0.0_f32; 16]);
    let nvfp4 =
        Quantizer::new(Scheme::NVFP4).tensor_scale(narrowcast::TensorScale::Multiplier(1.0));
    let view = gpu.quantize_into(&nvfp4, &values, 16, &mut elements, &mut scales)?;
    gpu.dequantize_into(view, &mut decoded)?;

    let mut copied = [0.0_f32; 16];
    // SAFETY: the stream is live, and no work uses the buffer.
    unsafe { gpu.upload(&values)?.on_stream(ptr::with_exposed_provenance_mut(stream)) }
        .download(&mut copied)?;
    if [fp8.map(F8E5M2::to_f32), decoded, copied] == [values; 3] {
        Ok(())
    } else {
        Err("the other thread's results are wrong".into())
    }
}
