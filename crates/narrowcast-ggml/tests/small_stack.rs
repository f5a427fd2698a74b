//! Every kind of call, on a stack of 256 KiB. Frames are largest in a build without optimisation.

use std::thread;

use narrowcast::F16;
use narrowcast_ggml::{Quantizer, Type, dequantize_into};

#[test]
fn every_type() {
    let work = || {
        let ones = [F16::from_f32(1.0); 768];
        for to in Type::ALL.iter().copied().filter(|known| known.has_codec()) {
            let blocks = Quantizer::new(to).importance(&[1.0; 256]).quantize(&ones, 256).unwrap();
            let mut restored = [F16::default(); 768];
            dequantize_into(to, &blocks, &mut restored).unwrap();
            assert!(restored.iter().all(|value| (value.to_f32() - 1.0).abs() < 0.05), "{to}");
        }
    };
    thread::Builder::new().stack_size(256 << 10).spawn(work).unwrap().join().unwrap();
}
